import type { WorkerConfig } from '../config/worker-config.js';
import { leavesOf, type Path } from '../kube/paths.js';
import { Lines } from '../lib/text/lines.js';

/** Refuses a name in any `waiveUnknown` that no kind of upgrade knows. The kinds are loaded only if there is one. */
export async function assertKnownStandingWaivers(config: WorkerConfig): Promise<void> {
  const names = [config, ...Object.values(config.clusters ?? {})].flatMap(({ waiveUnknown = [] }) => waiveUnknown);
  if (names.length === 0) return;
  const [{ OPERATIONS }, { assertKnownWaivers }] = await Promise.all([
    import('./loaded.js'),
    import('../run/plan/planning.js'),
  ]);
  const waivable = [...new Set(OPERATIONS.flatMap((operation) => operation.waivable))];
  const check = () => assertKnownWaivers({ waivable }, [...new Set(names)], " in the configuration's waiveUnknown");
  Lines.of(config).checking(check, ({ facts }) => {
    const isIt = ({ path, value }: { path: Path; value: unknown }) =>
      path.at(-2) === 'waiveUnknown' && value === facts.waiver;
    const path = [...leavesOf(config)].find(isIt)?.path;
    return path?.map(String);
  });
}
