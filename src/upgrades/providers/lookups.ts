/** Questions to a release repository that reports and routes ask for every management cluster. */
import { LRUCache } from 'lru-cache';
import { withDeadline } from '../../lib/deadline.js';
import { digestOf } from '../../releases/digest.js';
import { CERT_MANAGER } from '../../releases/labels.js';
import { Releases } from '../../releases/releases.js';
import type { PlanContext } from '../../run/operation.js';
import type { InstalledProvider } from './inventory.js';
import { followOperator } from './operator/releases.js';

const REPOSITORIES = { ms: 60_000, late: 'Its repository did not answer in 60 s.' };

/** Hundreds of clusters have the same few repositories, and GitHub counts requests. */
const remembered = new LRUCache<string, object>({ max: 1000, ttl: 10 * 60_000 });

/** `question` holds all that the answer depends on, besides the repository. */
export function askRepository<Answer extends object>(
  { kube, session, signal }: PlanContext,
  target: InstalledProvider | typeof CERT_MANAGER,
  question: unknown[],
  ask: (releases: Releases) => Promise<Answer>,
): Promise<Answer> {
  return withDeadline({ ...REPOSITORIES, signal }, async (limited) => {
    const releases = await Releases.of(session, { signal: limited });
    const { config } = releases;
    const operated = target !== CERT_MANAGER && target.operator ? [target] : [];
    await followOperator(kube, releases, operated);
    const configured =
      target === CERT_MANAGER ? config.certManager.url : config.provider(target.type, target.name)?.url;
    // What a cluster holds itself is no answer for another.
    const url = operated.length > 0 ? undefined : configured;
    const key = digestOf([url, config.tokens, config.overridesFolder, question]);
    const known = remembered.get(key);
    if (known) return known as Answer;
    const answer = await ask(releases);
    if (/^(https?|oci):/i.test(url ?? '')) remembered.set(key, answer);
    return answer;
  });
}
