import { messageOf, Refusal } from '../../../../api/errors.js';
import { listed, say } from '../../../../api/reasons.js';
import { advice, option } from '../../../../api/remedies.js';
import type { Check } from '../../../../api/run.js';
import type { ClusterctlConfig } from '../../../../config/clusterctl.js';
import { type Crd, isCrd } from '../../../../kube/crds.js';
import type { KubeObject } from '../../../../kube/objects.js';
import { MissingVariables, type Rendered, type RenderOptions } from '../../../../releases/render/render.js';
import { finding, warning } from '../../../../run/checks.js';
import { withoutAdmission } from '../admission.js';
import type { LiveObjects } from '../live.js';
import { normalised } from '../next-object.js';
import type { ObjectIndex } from '../object-index.js';
import { carrySettings } from './carry.js';
import { checkStaleVersions } from './stale-versions.js';
import { GIVEN_MARK } from './three-way.js';
import { placeholderFor, recoverVariables } from './variables.js';

export interface ReleaseSource {
  /** The inventory name, or `cert-manager`. */
  name: string;
  config: ClusterctlConfig;
  render(version: string, options: RenderOptions): Promise<Rendered>;
}

/** The installed release as it would be with no choice made, and the required variables that it was given. */
export interface Baseline {
  version: string | undefined;
  objects: KubeObject[] | undefined;
  variables: Map<string, string>;
  /** Why there are no objects, where a version is installed. */
  problem?: string;
}

export interface ConfiguredRelease {
  objects: KubeObject[];
  source: string;
  settings: string[];
  checks: Check[];
  /** The values of the variables that it was rendered with. */
  values: string[];
  /** One that renders into a Secret is from the user's environment or configuration, and not from the cluster. */
  hasGivenSecrets?: boolean;
}

export interface SettingsChoice {
  resetSettings?: boolean | undefined;
  yes?: boolean | undefined;
}

export async function baselineOf(
  source: ReleaseSource,
  version: string | undefined,
  live: LiveObjects,
): Promise<Baseline> {
  const variables = new Map<string, string>();
  if (version === undefined) return { version, objects: undefined, variables };
  try {
    const { objects } = await renderRecovering(source, version, { defaultsOnly: true }, live, variables, 'leniently');
    return { version, objects: objects.map(normalised), variables };
  } catch (error) {
    if (error instanceof Error && error.name === 'AbortError') throw error;
    const problem = error instanceof Refusal ? error.causes.map((cause) => cause.message).join(' ') : messageOf(error);
    return { version, objects: undefined, variables, problem };
  }
}

/** Renders a release with the user's variables, then with what the user set on the installed one. */
export async function renderWithSettings(
  source: ReleaseSource,
  version: string,
  baseline: Baseline,
  live: LiveObjects,
  { resetSettings, yes }: SettingsChoice,
): Promise<ConfiguredRelease> {
  const { name, config } = source;
  const recovered = new Map(resetSettings ? [] : baseline.variables);
  const rendered = resetSettings
    ? await source.render(version, {})
    : await renderRecovering(source, version, {}, live, recovered);
  const target = rendered.objects.map(normalised);
  await live.include(target);
  const values = rendered.variables.flatMap((each) => config.variable(each.name) ?? recovered.get(each.name) ?? []);
  const { hasGivenSecrets } = rendered;
  const plain = { objects: target, source: rendered.source, settings: [], checks: [], values, hasGivenSecrets };
  if (baseline.version === undefined) return plain;

  const marked = await markGiven(source, version, rendered, recovered);
  const isOverridden = (image: string) => Boolean(config.imageOverride(name, image).repository);
  const base = baseline.objects ?? target;
  const carry = (found: ObjectIndex) => carrySettings({ base, live: found, target, marked, isOverridden });
  const apparent = carry(live.asUserLeftThem);
  // What admission adds is no setting, and would be added again.
  const { objects, kept, dropped } =
    apparent.kept.length + apparent.dropped.length > 0
      ? carry(await withoutAdmission(live.kube, base, live.asUserLeftThem))
      : apparent;
  const from = baseline.version;
  const staleIn = (carried: KubeObject[]) => checkStaleVersions({ name, from, to: version, target, carried }, config);
  const lost = { settings: listed(kept, 20), count: kept.length };
  const ifLost = (check: Check) => [...(kept.length > 0 ? [check] : []), ...staleIn(target)];
  if (resetSettings) {
    const text = say`${{ provider: name }} loses these settings, as asked: ${lost}.`;
    return { ...plain, checks: ifLost(warning('settings/reset', text)) };
  }
  const reused = rendered.variables.filter((each) => !each.given && recovered.has(each.name));
  const variables = reused.map((each) => `variable ${each.name}, as installed`);
  if (!baseline.objects) {
    const text = say`The installed ${{ provider: name }} ${{ from }} cannot be fetched (${{ detail: baseline.problem }}), so pawl cannot tell your settings from its defaults. These differ from the new release and may be lost: ${lost}.`;
    const remedy = advice`Make that release available, or consent with ${option('yes')}.`;
    const unknown = finding(yes ? 'warn' : 'fail', 'settings/no-baseline', text, remedy);
    return { ...plain, settings: variables, checks: ifLost(unknown) };
  }
  const gone = say`${{ provider: name }} ${{ version }} no longer has this, so it is dropped`;
  const checks = dropped.map((setting) => warning('settings/dropped', say`${gone}: ${{ setting }}.`));
  return { ...plain, objects, settings: [...variables, ...kept], checks: [...checks, ...staleIn(objects)] };
}

/** Where required variables are not set, reads their values from the cluster into `known`. */
async function renderRecovering(
  source: ReleaseSource,
  version: string,
  options: RenderOptions,
  live: LiveObjects,
  known: Map<string, string>,
  leniently?: 'leniently',
): Promise<Rendered> {
  const render = (otherwise: (name: string) => string | undefined = () => undefined) =>
    source.render(version, { ...options, fallback: (name) => known.get(name) ?? otherwise(name) });
  try {
    return await render();
  } catch (error) {
    if (!(error instanceof MissingVariables)) throw error;
    const { names } = error;
    const placeholder = (name: string) => (names.includes(name) ? placeholderFor(names.indexOf(name)) : undefined);
    const probe = await render(placeholder).catch(() => Promise.reject(error));
    await live.include(probe.objects);
    for (const [name, value] of recoverVariables(names, probe.objects, live.asUserLeftThem)) known.set(name, value);
    return render(leniently && placeholder);
  }
}

async function markGiven(
  source: ReleaseSource,
  version: string,
  rendered: Rendered,
  recovered: Map<string, string>,
): Promise<KubeObject[]> {
  const given = rendered.variables.filter((each) => each.given).map((each) => each.name);
  if (given.length === 0) return [];
  const markedOnly = (names: string[]) =>
    source.render(version, {
      defaultsOnly: true,
      fallback: (name) =>
        given.includes(name)
          ? source.config.variable(name) + (names.includes(name) ? GIVEN_MARK : '')
          : recovered.get(name),
    });
  const usable = async (name: string) =>
    markedOnly([name]).then(
      () => [name],
      () => [],
    );
  // A mark can break a value that is YAML itself, such as a quoted string; then only the others are marked.
  const marked = await markedOnly(given).catch(async () => markedOnly((await Promise.all(given.map(usable))).flat()));
  return marked.objects.map(withReadableMarks);
}

/** A Secret's `stringData` under `data`, unencoded, so that marks can be seen where the comparison looks. */
function withReadableMarks(object: KubeObject): KubeObject {
  return object.stringData ? { ...object, data: { ...(object.data as object), ...object.stringData } } : object;
}

/** A release with its defaults, and a placeholder for each required variable: enough to read its CRDs and images. */
export async function renderDefaults(source: ReleaseSource, version: string): Promise<KubeObject[]> {
  const rendered = await source.render(version, { defaultsOnly: true }).catch((error: unknown) => {
    if (!(error instanceof MissingVariables)) throw error;
    const fallback = (name: string) => (error.names.includes(name) ? placeholderFor(0) : undefined);
    return source.render(version, { defaultsOnly: true, fallback });
  });
  return rendered.objects;
}

export async function crdsOfRelease(source: ReleaseSource, version: string): Promise<Crd[]> {
  return (await renderDefaults(source, version)).filter(isCrd);
}
