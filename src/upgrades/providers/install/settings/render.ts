import { messageOf, Refusal } from '../../../../api/errors.js';
import { listed, say } from '../../../../api/reasons.js';
import { advice, option } from '../../../../api/remedies.js';
import type { Check } from '../../../../api/run.js';
import { type Crd, isCrd } from '../../../../kube/crds.js';
import type { KubeObject, ObjectIndex } from '../../../../kube/objects.js';
import { CERT_MANAGER } from '../../../../releases/labels.js';
import type { Releases } from '../../../../releases/releases.js';
import { MissingVariables, type Rendered, type RenderOptions } from '../../../../releases/render/render.js';
import { finding, warning } from '../../../../run/checks.js';
import type { UpgradeProvidersInput } from '../../input.js';
import type { InstalledProvider } from '../../inventory.js';
import { withoutAdmission } from '../admission.js';
import type { LiveObjects } from '../live.js';
import { normalised } from '../next-object.js';
import { carrySettings } from './carry.js';
import { checkStaleVersions } from './stale-versions.js';
import { GIVEN_MARK } from './three-way.js';
import { placeholderFor, recoverVariables } from './variables.js';

export type ReleaseSource = ReturnType<typeof sourceOf>;

/** The releases of a provider or, with none, of cert-manager. */
export function sourceOf(releases: Releases, provider?: InstalledProvider) {
  return {
    name: provider?.label ?? CERT_MANAGER,
    config: releases.configOf(provider ?? CERT_MANAGER),
    render: (version: string, options: RenderOptions) =>
      provider
        ? releases.renderProvider(provider, version, provider.namespace, options)
        : releases.renderCertManager(version, options),
  };
}

/** The installed release as it would be with no choice made, and the required variables that it was given. */
export interface Baseline {
  version?: string;
  objects?: KubeObject[];
  variables: Map<string, string>;
  /** Why there are no objects, where a version is installed. */
  problem?: string;
}

export interface ConfiguredRelease {
  objects: KubeObject[];
  source: string;
  settings: string[];
  checks: Check[];
  /** One that renders into a Secret is from the user's environment or configuration, and not from the cluster. */
  hasGivenSecrets?: boolean;
}

export type SettingsChoice = Pick<UpgradeProvidersInput, 'resetSettings' | 'yes'>;

/** Renders the releases of one source for one management cluster. */
export class Renderer {
  /** The values of the variables that it has rendered with. */
  readonly values: string[] = [];

  constructor(
    private readonly source: ReleaseSource,
    readonly live: LiveObjects,
  ) {}

  async baseline(version: string | undefined): Promise<Baseline> {
    const variables = new Map<string, string>();
    if (version === undefined) return { variables };
    try {
      const { objects } = await this.renderRecovering(version, variables, { defaultsOnly: true });
      return { version, objects: objects.map(normalised), variables };
    } catch (error) {
      if (error instanceof Error && error.name === 'AbortError') throw error;
      const problem =
        error instanceof Refusal ? error.causes.map((cause) => cause.message).join(' ') : messageOf(error);
      return { version, variables, problem };
    }
  }

  /** Renders a release with the user's variables, then with what the user set on the installed one. */
  async withSettings(version: string, baseline: Baseline, choice: SettingsChoice): Promise<ConfiguredRelease> {
    const { source, live } = this;
    const { name, config } = source;
    const { resetSettings, yes } = choice;
    const recovered = new Map(resetSettings ? [] : baseline.variables);
    const rendered = await (resetSettings ? source.render(version, {}) : this.renderRecovering(version, recovered));
    const target = rendered.objects.map(normalised);
    await live.include(target);
    this.values.push(...rendered.variables.flatMap(({ name }) => config.variable(name) ?? recovered.get(name) ?? []));
    const { hasGivenSecrets } = rendered;
    const plain = { objects: target, source: rendered.source, settings: [], checks: [], hasGivenSecrets };
    if (baseline.version === undefined) return plain;

    const marked = await this.markGiven(version, rendered, recovered);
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
      const remedy = advice`Make that release available, or consent with ${option('yes', true)}.`;
      const unknown = finding(yes ? 'warn' : 'fail', 'settings/no-baseline', text, remedy);
      return { ...plain, settings: variables, checks: ifLost(unknown) };
    }
    const gone = say`${{ provider: name }} ${{ version }} no longer has this, so it is dropped`;
    const checks = dropped.map((setting) => warning('settings/dropped', say`${gone}: ${{ setting }}.`));
    return { ...plain, objects, settings: [...variables, ...kept], checks: [...checks, ...staleIn(objects)] };
  }

  /** Where required variables are not set, reads their values from the cluster into `known`. */
  private async renderRecovering(version: string, known: Map<string, string>, options: RenderOptions = {}) {
    const { source, live } = this;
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
      // A baseline is only compared with, so it does without a value that cannot be found.
      return render(options.defaultsOnly ? placeholder : undefined);
    }
  }

  private async markGiven(version: string, rendered: Rendered, recovered: Map<string, string>) {
    const given = rendered.variables.filter((each) => each.given).map((each) => each.name);
    if (given.length === 0) return [];
    const markedOnly = (names: string[]) => {
      const markedValueOf = (name: string) =>
        this.source.config.variable(name) + (names.includes(name) ? GIVEN_MARK : '');
      const fallback = (name: string) => (given.includes(name) ? markedValueOf(name) : recovered.get(name));
      return this.source.render(version, { defaultsOnly: true, fallback });
    };
    const usable = async (name: string) => ((await markedOnly([name]).catch(() => false)) ? [name] : []);
    // A mark can break a value that is YAML itself, such as a quoted string; then only the others are marked.
    const marked = await markedOnly(given).catch(async () => markedOnly((await Promise.all(given.map(usable))).flat()));
    return marked.objects.map(withReadableMarks);
  }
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
