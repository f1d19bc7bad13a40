import { resolve } from 'node:path';
import type { Check } from '../../../api/run.js';
import { isRejection } from '../../../kube/errors.js';
import type { JsonObject, KubeObject } from '../../../kube/objects.js';
import { retryOnConflict } from '../../../kube/writer.js';
import type { PlanContext } from '../../../run/operation.js';
import { FIRST_LATER_MINOR } from '../cluster/join-config.js';
import { crdsOf, loadChart, objectsIn } from '../helm/chart.js';
import { guardChart } from '../helm/chart-guard.js';
import { pendingCrd } from '../helm/crds.js';
import { runHelm } from '../helm/helm.js';
import { baseOf, type History, isPending, readRelease, type StoredRelease } from '../helm/history.js';
import { mergeValues, secretsOf } from '../helm/values.js';
import { type CatalogueChart, type Era, type Part, SERVICES, type Service } from '../input.js';
import { type Judged, judge, refusal } from '../parts.js';
import type { PinnedRelease } from '../pinned.js';
import { type CatalogueSource, notInCatalogue } from '../sources/catalogue.js';
import { helmContextOf, objectsOf } from '../steps/services.js';
import { isUpgrade, parseVersion, reaches, sameVersion } from '../versions.js';

/** The releases whose chart version is Constellation's own. */
const OWN: Service[] = ['constellation-operators', 'constellation-services'];
const UPSTREAM_COMMAND = 'constellation apply --skip-phases=infrastructure,init,attestationconfig,certsans,image,k8s';

export interface ServicesSubject {
  version: string;
  era: Era;
  histories: Map<string, History>;
  /** Set in the services' values, as upstream does. */
  variant: string | undefined;
}

export interface ReleaseChange {
  pinned: PinnedRelease;
  destructive: boolean;
  lines: string[];
  checks: Check[];
  secrets: string[];
}

export async function planServices(
  context: PlanContext,
  catalogue: CatalogueSource,
  subject: ServicesSubject,
): Promise<Judged<ReleaseChange>[]> {
  const { era, histories } = subject;
  const version = subject.version.replace(/^(?=\d)/, 'v');
  const installed = await Promise.all(OWN.map((name) => settledVersion(context, histories.get(name))));
  const there = installed.every((each) => each && sameVersion(each, version));
  const whole = { name: 'services', from: installed.at(-1), to: version } as const;
  if (era === 'later' && !there && parseVersion(version)) {
    const reason = 'From v2.8 on, pawl does not upgrade the Helm services: their values need the master secret.';
    const part: Part = { ...whole, state: 'leftToUpstream', reason, remedy: `Run first: ${UPSTREAM_COMMAND}` };
    return [{ part }];
  }

  const { part, change: entry } = await judge(whole, async () => {
    if (!parseVersion(version)) throw refusal(`"${version}" is malformed.`, 'Give a version such as v2.7.0.');
    if (era === 'later') return undefined;
    // Judged before the catalogue is read, so that a downgrade is not reported as a gap in it.
    if (whole.from && installed[0] && sameVersion(whole.from, installed[0])) isUpgrade(whole.from, version);
    if (!there && reaches(version, FIRST_LATER_MINOR)) {
      throw refusal(`${version} changes the format of join-config.`, "Make this step with upstream's CLI.");
    }
    const open = await (there ? catalogue.consult() : catalogue.require());
    const charts = open?.services?.[version];
    if (!there && Object.keys(charts ?? {}).length === 0)
      throw notInCatalogue(`services of ${version}`, open?.services);
    return open && charts && { charts, folder: open.folder };
  });
  if (!entry) return [{ part }];
  return Promise.all(
    SERVICES.flatMap((name) => {
      const listed = entry.charts[name];
      if (!listed) return [];
      return planRelease(context, { ...subject, version }, name, {
        ...listed,
        chart: resolve(entry.folder, listed.chart),
      });
    }),
  );
}

async function settledVersion({ kube }: PlanContext, history: History | undefined): Promise<string | undefined> {
  if (!history?.base || history.interrupted || isPending(history.latest.status)) return undefined;
  return (await readRelease(kube, history.base)).chart.metadata.version;
}

function planRelease(context: PlanContext, subject: ServicesSubject, name: Service, listed: CatalogueChart) {
  return judge<ReleaseChange>({ name }, async (part) => {
    const { kube, session } = context;
    const history = subject.histories.get(name);
    const base = baseOf(name, history);
    const deployed = await readRelease(kube, base);
    const chart = await loadChart(listed.chart, subject.version);
    const from = deployed.chart.metadata.version;
    Object.assign(part, { from, to: chart.version });
    if (!isUpgrade(from, chart.version) && !history?.interrupted) return undefined;

    context.progress(`Rendering the chart of ${name}`);
    const over = mergeValues(listed.values ?? {}, variantValues(name, subject));
    const pinned = { name, from, revision: base.number, chart, values: over };
    const values = mergeValues(deployed.config ?? {}, pinned.values);
    const crds = await changedCrds(context, pinned);
    const { next, checks } = await render(context, pinned, deployed, values, crds.length > 0 || history?.interrupted);
    const secrets = secretsOf(values, [...objectsOf(deployed), ...next]).filter((each) => !isReleaseName(each));
    for (const secret of secrets) session.redactor.add(secret);
    const lines = [
      ...(history?.interrupted ? [`recovers from pawl's interrupted revision ${history.latest.number}`] : []),
      ...crds.map((crd) => `updates the CRD ${crd}`),
      ...(await guardChart(kube, objectsOf(deployed), next)),
    ].map((line) => `${name}: ${line}`);
    return { pinned, destructive: listed.destructive ?? name === 'cert-manager', lines, checks, secrets };
  });
}

/** Steps go by these names, so a Secret that happens to hold one must not get it redacted from the plan. */
function isReleaseName(text: string): boolean {
  return [...SERVICES, 'measurements', 'kubernetes'].some((name) => name.includes(text.trim()));
}

function variantValues(name: Service, { variant }: ServicesSubject): JsonObject {
  if (name !== 'constellation-services' || !variant) return {};
  return { 'join-service': { attestationVariant: variant }, 'verification-service': { attestationVariant: variant } };
}

async function changedCrds({ kube }: PlanContext, { chart }: PinnedRelease): Promise<string[]> {
  const names: string[] = [];
  for (const crd of await crdsOf(chart.files)) {
    const pending = await retryOnConflict(() => pendingCrd(kube, crd)).catch((error: unknown) => {
      throw isRejection(error) ? refusal(error.message, "Correct the chart's CRD, or migrate its objects.") : error;
    });
    if (pending) names.push(crd.metadata.name);
  }
  return names;
}

/** Helm's own dry run where it can be had; it cannot before a pending revision is cleared or a new CRD is in place. */
async function render(
  context: PlanContext,
  { name, chart }: PinnedRelease,
  deployed: StoredRelease,
  values: JsonObject,
  mayDefer: boolean | undefined,
): Promise<{ next: KubeObject[]; checks: Check[] }> {
  const helm = { ...helmContextOf(context, deployed, values), log: context.progress };
  const command = { release: name, chart: { files: chart.files, values } };
  const flags = ['--reset-values', '--dry-run=server', '--output=json'];
  let result = await runHelm(helm, { ...command, verb: 'upgrade', flags });
  if (!result.complaint) return { next: objectsOf(JSON.parse(result.stdout) as StoredRelease), checks: [] };

  if (mayDefer && /another operation|no matches for kind|unknown field/.test(result.complaint)) {
    const message = `${name}: the chart was rendered without the cluster, since an earlier step must come first.`;
    const offline = ['--is-upgrade', `--kube-version=${await context.kube.serverVersion()}`];
    result = await runHelm(helm, { ...command, verb: 'template', flags: offline });
    const checks: Check[] = [{ name, level: 'deferred', message }];
    if (!result.complaint) return { next: objectsIn(result.stdout, `the chart of ${name}`), checks };
  }
  if (result.troubled) throw new Error(`Helm's dry run of ${name} failed: ${result.complaint}`);
  throw refusal(`Helm's dry run failed: ${result.complaint}`, 'Correct the chart or its values in the catalogue.');
}
