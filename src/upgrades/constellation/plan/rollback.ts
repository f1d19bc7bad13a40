/** Plans the way back from an upgrade that has ended, from its pinned plan and Helm's history. It needs no catalogue. */
import { isRejection } from '../../../kube/errors.js';
import { CRD } from '../../../kube/types.js';
import { minorOf } from '../../../lib/kubernetes-versions.js';
import { readLockTable } from '../../../run/lock/table.js';
import { upgradeToUndo } from '../../../run/lock/undoable.js';
import type { PlanContext } from '../../../run/operation.js';
import { readPin } from '../../../run/plan/pin.js';
import { IN_PROGRESS } from '../checks/preflight.js';
import { isOurs, type NodeSpec } from '../cluster/node-version.js';
import { activityOf, sameReference, shortfallOf } from '../cluster/rollout.js';
import { guardChart } from '../helm/chart-guard.js';
import { pendingCrd } from '../helm/crds.js';
import { baseOf, readRelease } from '../helm/history.js';
import { secretsOf } from '../helm/values.js';
import type { RollbackConstellationInput as Input } from '../input.js';
import { type Judged, judge, refusal, refuse } from '../parts.js';
import type { Pinned, PinnedRelease } from '../pinned.js';
import { differences, sameMeasurements } from '../sources/measurements.js';
import { objectsOf } from '../steps/services.js';
import { reaches, sameVersion } from '../versions.js';
import { type ConstellationDraft, draftOf } from './draft.js';
import { describeRegisters, type ImagePlan, withGuard } from './nodes.js';
import { isReleaseName, type ReleaseChange } from './release.js';
import { type Survey, surveyCluster } from './survey.js';

const GO_FORWARD = 'Go forward instead, to a release with the fix.';

/** The minors that the services cannot come back from, and why. */
const ONE_WAY: Record<string, string> = {
  'v2.8': 'changed the format of join-config',
  'v2.10': 'moved the CSI drivers into a release of their own',
  'v2.11': 'took join-config out of its chart',
  'v2.14': 'replaced konnectivity and the pod network',
  'v2.19': "took CoreDNS over from kubeadm, and changed Azure's load balancer",
};

export async function planRollback(context: PlanContext, input: Input): Promise<ConstellationDraft> {
  const [survey, undone] = await Promise.all([surveyCluster(context, {}), readUpgrade(context, input.upgrade)]);
  const { rollout, spec } = survey;
  const [was, became] = [undone.before.spec.kubernetesClusterVersion, spec.kubernetesClusterVersion];
  const kubernetes = undone.components
    ? await judge<never>({ name: 'kubernetes', from: became, to: was }, async () => {
        if (sameVersion(was, became)) return undefined;
        throw refusal('kubeadm does not take a control plane back to an older version.', GO_FORWARD);
      })
    : undefined;
  const assertKubernetesFits = () => {
    if (minorOf(was) === minorOf(became)) return;
    throw refusal(
      `Kubernetes stays at ${became}, and the older version is known to work only with ${was}.`,
      GO_FORWARD,
    );
  };

  const nodes = await planNodes(input, survey, undone, assertKubernetesFits);
  const image = nodes.image?.change ?? spec;
  const services = await Promise.all(
    undone.releases.toReversed().map((each) => planRelease(context, survey, undone, each, image, assertKubernetesFits)),
  );
  const ours = isOurs(rollout.nodeVersion);
  // A rollback that was cut short has written the spec, and the services must wait for the nodes to follow it.
  const activity = survey.operated ? (activityOf(rollout) ?? (ours ? shortfallOf(rollout) : undefined)) : undefined;
  const overtakes = ours || Boolean(input.waive?.includes(IN_PROGRESS));
  const draft = await draftOf(context, input, survey, { ...nodes, services, kubernetes, activity, overtakes });
  return { ...draft, pointOfNoReturn: undefined, pinned: { ...draft.pinned, goesBack: true } };
}

async function readUpgrade({ kube, session, uid }: PlanContext, named: string | undefined): Promise<Pinned> {
  const { run } = upgradeToUndo((await readLockTable(kube)).finished, 'upgradeConstellation', 'Constellation', named);
  return (await readPin<Pinned>(kube, session.redactor, { uid, run })).pinned;
}

/** The image and its measurements go back together, as they came. */
async function planNodes(input: Input, survey: Survey, undone: Pinned, assertKubernetesFits: () => void) {
  const { spec, join } = survey;
  const { spec: old, join: oldJoin } = undone.before;
  const image = sameReference(old.image, undone.spec.image)
    ? undefined
    : await judge({ name: 'image', from: spec.imageVersion, to: old.imageVersion }, async () => {
        if (sameReference(spec.image, old.image)) return undefined;
        if (!sameReference(spec.image, undone.spec.image)) throw changedSince(`The image is now ${spec.image}.`);
        assertKubernetesFits();
        if (reaches(spec.imageVersion, '2.14') && !reaches(old.imageVersion, '2.14')) {
          throw refusal(`v2.14 ${ONE_WAY['2.14']}, and an older image needs both as they were.`, GO_FORWARD);
        }
        return { image: old.image, imageVersion: old.imageVersion };
      });
  if (!join || !(undone.measurements || image?.change)) return { image, checks: [] } satisfies ImagePlan;

  const measurements = await judge({ name: 'measurements' }, async (part) => {
    if (sameMeasurements(join.measurements, oldJoin.measurements)) return undefined;
    if (!image?.change && !sameReference(spec.image, old.image)) {
      throw refusal('They are those of an image that does not come back, and would keep new nodes out.', GO_FORWARD);
    }
    if (!image?.change && !sameMeasurements(join.measurements, undone.measurements ?? {})) {
      throw changedSince('They are no longer those that the run wrote.');
    }
    part.to = describeRegisters(differences(join.measurements, oldJoin.measurements).length, 'as before');
    return oldJoin.measurements;
  });
  return withGuard(input, join.measurements, image, measurements);
}

async function planRelease(
  { kube, session }: PlanContext,
  { histories }: Survey,
  undone: Pinned,
  { name, from: old, revision, chart }: PinnedRelease,
  image: Pick<NodeSpec, 'imageVersion'>,
  assertKubernetesFits: () => void,
): Promise<Judged<ReleaseChange>> {
  if (old === undefined) {
    return refuse({ name, from: chart.version }, 'The run installed it, and pawl uninstalls nothing.', GO_FORWARD);
  }
  return judge<ReleaseChange>({ name, to: old }, async (part) => {
    const history = histories.get(name);
    const base = baseOf(name, history);
    const deployed = await readRelease(kube, base);
    const from = deployed.chart.metadata.version;
    part.from = from;
    if (sameVersion(from, old) && !history?.interrupted) return undefined;
    if (!sameVersion(from, old) && !sameVersion(from, chart.version)) throw changedSince(`It is now at ${from}.`);
    if (name === 'cert-manager') throw refusal('cert-manager is never taken back to an older version.', GO_FORWARD);
    assertKubernetesFits();
    assertServicesCanReturn(undone, image.imageVersion);

    const target = history?.revisions.find(({ number }) => number === revision);
    const wanted = target && (await readRelease(kube, target));
    if (!wanted || !sameVersion(wanted.chart.metadata.version, old)) {
      throw refusal(`Helm no longer has revision ${revision}, which held ${old}.`, GO_FORWARD);
    }
    const [live, next] = [objectsOf(deployed), objectsOf(wanted)];
    const secrets = [deployed, wanted].flatMap(({ config }) => secretsOf(config ?? {}, [...live, ...next]));
    for (const secret of secrets.filter((each) => !isReleaseName(each))) session.redactor.add(secret);
    for (const crd of next.filter(({ kind }) => kind === CRD.kind)) {
      await pendingCrd(kube, crd).catch((error: unknown) => {
        throw isRejection(error) ? refusal(error.message, GO_FORWARD) : error;
      });
    }
    return {
      pinned: { name, from, revision: base.number, chart: { version: old, files: {} }, values: {}, backTo: revision },
      destructive: false,
      lines: (await guardChart(kube, live, next)).map((line) => `${name}: ${line}`),
      checks: [],
      secrets: secrets.filter((each) => !isReleaseName(each)),
    };
  });
}

/** The releases of one step work only together, so what holds the services holds them all. */
function assertServicesCanReturn({ releases }: Pinned, image: string): void {
  const own = releases.find(({ name }) => name === 'constellation-services' || name === 'constellation-operators');
  if (!own?.from) return;
  const minor = minorOf(own.chart.version);
  if (reaches(own.from, minor)) return;
  if (ONE_WAY[minor]) throw refusal(`${minor} ${ONE_WAY[minor]}, which Helm cannot undo.`, GO_FORWARD);
  if (reaches(image, minor)) {
    const remedy = 'First roll back the run that brought that image, or go forward.';
    throw refusal(`The image stays at ${image}, and its nodes need the services of ${minor}.`, remedy);
  }
}

function changedSince(what: string) {
  return refusal(`${what} Something has changed that since the run.`, 'First roll back the later run, or go forward.');
}
