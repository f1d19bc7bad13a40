/** The verdict on one Helm release. */

import { cause, refusal } from '../../../api/errors.js';
import { listed, say } from '../../../api/reasons.js';
import { advice, command, type Remedy } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import { isRejection } from '../../../kube/errors.js';
import { type JsonObject, type KubeObject, nameOf } from '../../../kube/objects.js';
import { retryOnConflict } from '../../../kube/writer.js';
import { failure, finding } from '../../../run/checks.js';
import type { PlanContext } from '../../../run/operation.js';
import { SYSTEM } from '../cluster/node-version.js';
import { crdsOf, loadChart, objectsIn } from '../helm/chart.js';
import { guardChart, isJoinConfig } from '../helm/chart-guard.js';
import { pendingCrd } from '../helm/crds.js';
import { runHelm } from '../helm/helm.js';
import {
  baseOf,
  type History,
  objectsOf,
  readRelease,
  type StoredRelease,
  workingRevisionOf,
} from '../helm/history.js';
import { type CarriedValues, readCarriedValues } from '../helm/user-values.js';
import { secretsOf } from '../helm/values.js';
import { RELEASES, type Service } from '../input.js';
import { notApplied, type PlannedPart, planPart } from '../parts.js';
import type { PinnedRelease } from '../pinned.js';
import { adoptable, CORE_DNS_NOTE, changedStorageClasses, hasKubeadmCorefile } from '../steps/ownership.js';
import { helmContextOf } from '../steps/services.js';
import { isUpgrade, parseVersion } from '../versions.js';

const KEYS_SHOWN = 20;

/** What a catalogue asks of a release. */
export interface WantedRelease {
  name: Service;
  /** The chart's folder or archive. */
  chart: string;
  /** The version for a chart that says 0.0.0. */
  stamp?: string;
  /** Asked only where the release changes. It may refuse. */
  values(): Pick<PinnedRelease, 'values' | 'replacesValues'>;
  destructive: boolean;
  /** It is installed where it is missing. */
  installs?: boolean;
  /** What to do where the chart is more than one minor ahead. Default: refuse. */
  skipsMinors?: 'take' | { byHand: Remedy };
  /** The chart no longer has join-config, which stays. */
  freesJoinConfig?: boolean;
}

export interface ReleaseChange {
  pinned: PinnedRelease;
  destructive: boolean;
  lines: string[];
  checks: Check[];
  secrets: string[];
}

export async function planRelease(
  context: PlanContext,
  history: History | undefined,
  wanted: WantedRelease,
): Promise<PlannedPart<ReleaseChange>> {
  const { name, skipsMinors } = wanted;
  let leftBehind = false;
  const planned = await planPart<ReleaseChange>({ name }, async (part) => {
    const base = wanted.installs ? workingRevisionOf(name, history) : baseOf(name, history);
    const deployed = base && (await readRelease(context.kube, base));
    const chart = await loadChart(wanted.chart, wanted.stamp);
    const from = deployed?.chart.metadata.version;
    Object.assign(part, { from, to: chart.version });
    const skips = skipsMinors !== undefined && from !== undefined && skipsAMinor(from, chart.version);
    leftBehind = skips && skipsMinors !== 'take';
    if (leftBehind) return undefined;
    const unfinished = history?.interrupted || (await hasKubeadmCorefile(context.kube, name));
    if (from !== undefined && !skips && !isUpgrade(from, chart.version) && !unfinished) return undefined;
    const pinned = { name, from, revision: base?.number ?? 0, chart, ...wanted.values() };
    return rehearse(context, wanted, pinned, deployed, history);
  });
  if (!leftBehind || typeof skipsMinors !== 'object') return planned;
  const { from, to } = planned.part;
  const text = say`${{ from }} to ${{ to }} is more than one minor, which upstream makes only when forced.`;
  return notApplied(planned.part, [cause('constellation/skips-minor', text, skipsMinors.byHand)], 'leftToUpstream');
}

function skipsAMinor(current: string, target: string): boolean {
  const [from, to] = [parseVersion(current), parseVersion(target)];
  return from !== undefined && to !== undefined && to.major === from.major && to.minor > from.minor + 1;
}

async function rehearse(
  context: PlanContext,
  { name, destructive, freesJoinConfig }: WantedRelease,
  release: PinnedRelease,
  deployed: StoredRelease | undefined,
  history: History | undefined,
): Promise<ReleaseChange> {
  const { kube } = context;
  context.progress(`Rendering the chart of ${name}`);
  const carried = await readCarriedValues(kube, release, history);
  const { values, kept, retired } = carried;
  const crds = await changedCrds(
    context,
    await crdsOf(release.chart.files),
    "Correct the chart's CRD, or migrate its objects.",
  );
  const mayDefer = crds.length > 0 || history?.interrupted || !deployed;
  const { next, checks } = await render(context, release, deployed, values, mayDefer);
  const old = objectsOf(deployed);
  const secrets = learnValueSecrets(context, [values], [...old, ...next]);

  const frees = freesJoinConfig && old.some(isJoinConfig) && !next.some(isJoinConfig);
  const handover = {
    ...(frees && { freesJoinConfig }),
    adopts: deployed ? [] : await adoptable(kube, name, next),
    storageClasses: (await changedStorageClasses(kube, name, next)).map(({ wanted }) => wanted),
  };
  const lines = [
    ...(history?.interrupted ? [`recovers from pawl's interrupted revision ${history.latest.number}`] : []),
    ...(kept.length > 0 ? [`keeps the values that were set by hand: ${listed(kept, KEYS_SHOWN)}`] : []),
    ...(retired.length > 0 ? [`drops the values that upstream no longer sets: ${listed(retired, KEYS_SHOWN)}`] : []),
    ...crds.map((crd) => `updates the CRD ${crd}`),
    ...(frees ? ['no longer manages join-config, which stays'] : []),
    ...handover.adopts.map((ref) => `takes over ${nameOf(ref)}`),
    ...handover.storageClasses.map((each) => `recreates ${nameOf(each)}; its volumes stay`),
    ...((await hasKubeadmCorefile(kube, name)) ? [CORE_DNS_NOTE] : []),
    ...(await guardChart(kube, frees ? old.filter((each) => !isJoinConfig(each)) : old, next)),
  ].map((line) => `${name}: ${line}`);
  const givesUp = [...carried.contested, ...carried.untraced];
  const pinned = { ...release, handover, ...(givesUp.length > 0 && { givesUp }) };
  return { pinned, destructive, lines, checks: [...checks, ...lossesOf(release, carried)], secrets };
}

function lossesOf({ name, chart }: PinnedRelease, { contested, untraced }: CarriedValues): Check[] {
  const remedy = advice`Note them from \`${command`helm get values ${name} -n ${SYSTEM}`}\`, and set those that you still want again after the upgrade.`;
  const loss = (code: string, keys: string[], which: string) => {
    const list = { ...say`${{ keys }}`, message: listed(keys, KEYS_SHOWN) };
    const text = say`${{ release: name }} ${{ version: chart.version }} replaces values ${which}: ${list}.`;
    return keys.length > 0 ? [{ ...failure(code, text, remedy), subject: name }] : [];
  };
  return [
    ...loss('helm-values/replaced', contested, 'that were set by hand, with new ones of its own'),
    ...loss(
      'helm-values/origin-unknown',
      untraced,
      'that may have been set by hand, in a revision that Helm has dropped',
    ),
  ];
}

/** Tells the redactor the secrets among a release's values and objects, and returns them. */
export function learnValueSecrets({ session }: PlanContext, values: JsonObject[], objects: KubeObject[]): string[] {
  // Steps go by these names, so a Secret that happens to hold one must not get it redacted from the plan.
  const isName = (text: string) =>
    [...RELEASES, 'measurements', 'kubernetes'].some((name) => name.includes(text.trim()));
  const secrets = values.flatMap((each) => secretsOf(each, objects)).filter((each) => !isName(each));
  for (const secret of secrets) session.redactor.add(secret);
  return secrets;
}

/** Refuses a CRD that the API server would reject. */
export async function changedCrds({ kube }: PlanContext, crds: KubeObject[], remedy: string): Promise<string[]> {
  const names: string[] = [];
  for (const crd of crds) {
    const pending = await retryOnConflict(() => pendingCrd(kube, crd)).catch((error: unknown) => {
      if (!isRejection(error)) throw error;
      throw refusal('constellation/crd-rejected', say`${{ error: error.message, object: nameOf(crd) }}`, remedy);
    });
    if (pending) names.push(crd.metadata.name);
  }
  return names;
}

/**
 * Helm's own dry run where it can be had. It cannot before a pending revision is cleared, a new CRD is in place, or
 * the objects of a new release have been handed over.
 */
async function render(
  context: PlanContext,
  { name, chart }: PinnedRelease,
  deployed: StoredRelease | undefined,
  values: JsonObject,
  mayDefer: boolean | undefined,
): Promise<{ next: KubeObject[]; checks: Check[] }> {
  const helm = { ...helmContextOf(context, deployed, values), log: context.progress };
  const command = { release: name, chart: { files: chart.files, values } };
  const flags = ['--reset-values', '--dry-run=server', '--output=json'];
  let result = await runHelm(helm, { ...command, verb: 'upgrade', installs: !deployed, flags });
  if (!result.complaint) return { next: objectsOf(JSON.parse(result.stdout) as StoredRelease), checks: [] };

  const unowned = !deployed && result.complaint.includes('invalid ownership metadata');
  if (mayDefer && (unowned || /another operation|no matches for kind|unknown field/.test(result.complaint))) {
    const text = say`${{ release: name }}: the chart was rendered without the cluster, since an earlier step must come first.`;
    const offline = ['--is-upgrade', `--kube-version=${await context.kube.serverVersion()}`];
    result = await runHelm(helm, { ...command, verb: 'template', flags: offline });
    const checks = [finding('deferred', `${name}/rendered-offline`, text)];
    if (!result.complaint) return { next: objectsIn(result.stdout, `the chart of ${name}`), checks };
  }
  if (result.transient) throw new Error(`Helm's dry run of ${name} failed: ${result.complaint}`);
  throw refusal(
    'constellation/dry-run-failed',
    say`Helm's dry run failed: ${{ error: result.complaint }}`,
    'Correct the chart or its values in the catalogue.',
  );
}
