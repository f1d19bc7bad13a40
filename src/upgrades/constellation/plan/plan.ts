import { cause } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import { minorOf } from '../../../lib/kubernetes-versions.js';
import { warning } from '../../../run/checks.js';
import type { PlanContext } from '../../../run/operation.js';
import type { UpgradeConstellationInput as Input } from '../input.js';
import { notApplied } from '../parts.js';
import { CatalogueSource } from '../sources/catalogue.js';
import { needsKonnectivityDropped } from '../steps/kubeadm.js';
import { reaches } from '../versions.js';
import { assemblePlan, type ConstellationPlan, rollingOf } from './assemble.js';
import { readClusterState } from './cluster-state.js';
import { infrastructureChecks } from './infrastructure.js';
import { planImage, planKubernetes } from './nodes.js';
import { planServices, type ServicesPlan } from './services.js';

export const WAIVABLE = [
  'measurement-guard',
  'in-progress',
  'node-operator',
  'infrastructure',
  'helm-values',
  'same-measurements',
];

/** The parts that read the components, or stand for those that do. */
const CARRY_VERSION = ['services', 'constellation-services', 'constellation-operators'];

export async function plan(context: PlanContext, input: Input): Promise<ConstellationPlan> {
  const { kube, session, signal } = context;
  const cluster = await readClusterState(context, input);
  const { rollout, spec, platform, servicesVersion } = cluster;
  // Where kubeadm failed, the operator falls idle short of the spec. A run that asked for that spec is not done.
  const rolling = rollingOf(cluster, input, input.image !== undefined || input.kubernetesVersion !== undefined);
  const midRollout = rolling.runningWork !== undefined && rolling.overtakes;

  const catalogue = new CatalogueSource(session.settings.constellation.catalogue);
  const version = input.microserviceVersion?.replace(/^(?=\d)/, 'v');
  const request = { input, era: cluster.era, spec, platform, midRollout, apiServer: rollout.apiServer };
  let kubernetes = await planKubernetes(kube, catalogue, request, version ?? servicesVersion);
  const { verdicts: services, migrated }: ServicesPlan =
    version === undefined
      ? { verdicts: [] }
      : await planServices(context, catalogue, cluster, {
          version,
          kubernetes: kubernetes?.change?.version ?? spec.kubernetesClusterVersion,
          infrastructure: input.infrastructure ?? {},
          variant: input.attestationVariant,
        });
  const stuck = services.some(({ part }) => part.state === 'refused' && CARRY_VERSION.includes(part.name));
  if (stuck && kubernetes?.change?.release && kubernetes.change.release !== servicesVersion) {
    const text = say`It comes with ${{ version }}, whose services are refused.`;
    kubernetes = notApplied(kubernetes.part, [cause('constellation/services-refused', text, 'Correct those.')]);
  }
  const api = { ...session.settings.constellation, signal, saved: catalogue.imageFolder };
  const image = await planImage(api, { ...request, era: migrated ? 'later' : cluster.era }, cluster.join?.measurements);

  const newImage = image.image?.change?.imageVersion;
  const newServices = services.find(({ part }) => part.name === 'constellation-services')?.change?.pinned.chart.version;
  const checks = [
    ...image.checks,
    ...(newImage ? skewChecks(newImage, newServices ?? servicesVersion) : []),
    ...(await infrastructureChecks(kube, cluster, input.infrastructure ?? {}, newServices)),
    ...catalogue.warnings,
  ];
  const dropsKonnectivity = newImage !== undefined && (await needsKonnectivityDropped(kube, newImage));
  const verdicts = { ...image, ...rolling, checks, services, kubernetes, migrated, dropsKonnectivity };
  return assemblePlan(context, input, cluster, verdicts);
}

function skewChecks(image: string, services: string | undefined): Check[] {
  if (services === undefined || reaches(services, minorOf(image))) return [];
  const text = say`The image ${{ image }} is a minor ahead of the services (${{ services }}); upstream upgrades those first.`;
  return [warning('skew/image-ahead', text)];
}
