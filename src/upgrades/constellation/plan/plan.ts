import type { PlanContext } from '../../../run/operation.js';
import { INFRASTRUCTURE, infrastructureChecks } from '../checks/infrastructure.js';
import { IN_PROGRESS, NODE_OPERATOR, skewChecks } from '../checks/preflight.js';
import { isOurs } from '../cluster/node-version.js';
import { activityOf, shortfallOf } from '../cluster/rollout.js';
import { HELM_VALUES } from '../helm/hand-set.js';
import type { UpgradeConstellationInput as Input } from '../input.js';
import { refuse } from '../parts.js';
import { CatalogueSource } from '../sources/catalogue.js';
import { needsKonnectivityDropped } from '../steps/kubeadm.js';
import { type ConstellationDraft, draftOf } from './draft.js';
import { MEASUREMENT_GUARD, planImage, planKubernetes, SAME_MEASUREMENTS } from './nodes.js';
import { planServices, type ServicesPlan } from './services.js';
import { surveyCluster } from './survey.js';

export const WAIVABLE = [MEASUREMENT_GUARD, IN_PROGRESS, NODE_OPERATOR, INFRASTRUCTURE, HELM_VALUES, SAME_MEASUREMENTS];

/** The parts that read the components, or stand for those that do. */
const CARRY_VERSION = ['services', 'constellation-services', 'constellation-operators'];

export async function plan(context: PlanContext, input: Input): Promise<ConstellationDraft> {
  const { kube, session, signal } = context;
  const survey = await surveyCluster(context, input);
  const { rollout, spec, platform, servicesVersion } = survey;
  const ours = isOurs(rollout.nodeVersion);
  // Where kubeadm failed, the operator falls idle short of the spec. A run that asked for that spec is not done.
  const activity = survey.operated
    ? (activityOf(rollout) ?? (ours && namesNodes(input) ? shortfallOf(rollout) : undefined))
    : undefined;
  const overtakes = (ours || Boolean(input.waive?.includes(IN_PROGRESS))) && !input.waitForIdle;
  const midRollout = activity !== undefined && overtakes;

  const catalogue = new CatalogueSource(session.settings.constellation.catalogue);
  const version = input.microserviceVersion?.replace(/^(?=\d)/, 'v');
  const subject = { input, era: survey.era, spec, platform, midRollout, apiServer: rollout.apiServer };
  let kubernetes = await planKubernetes(kube, catalogue, subject, version ?? servicesVersion);
  const { verdicts: services, migrated }: ServicesPlan =
    version === undefined
      ? { verdicts: [] }
      : await planServices(context, catalogue, survey, {
          version,
          kubernetes: kubernetes?.change?.version ?? spec.kubernetesClusterVersion,
          infrastructure: input.infrastructure ?? {},
          variant: input.attestationVariant,
        });
  const stuck = services.some(({ part }) => part.state === 'refused' && CARRY_VERSION.includes(part.name));
  if (stuck && kubernetes?.change?.release && kubernetes.change.release !== servicesVersion) {
    kubernetes = refuse(kubernetes.part, `It is of ${version}, whose services are refused.`, 'Correct those.');
  }
  const api = { ...session.settings.constellation, signal, saved: catalogue.imageFolder };
  const image = await planImage(api, { ...subject, era: migrated ? 'later' : survey.era }, survey.join?.measurements);

  const newImage = image.image?.change?.imageVersion;
  const newServices = services.find(({ part }) => part.name === 'constellation-services')?.change?.pinned.chart.version;
  const checks = [
    ...image.checks,
    ...(newImage ? skewChecks(newImage, newServices ?? servicesVersion) : []),
    ...(await infrastructureChecks(kube, survey, input.infrastructure ?? {}, newServices)),
    ...(catalogue.trouble ? [catalogue.trouble] : []),
  ];
  const dropsKonnectivity = newImage !== undefined && (await needsKonnectivityDropped(kube, newImage));
  const verdicts = { ...image, checks, services, kubernetes, activity, overtakes, migrated, dropsKonnectivity };
  return draftOf(context, input, survey, verdicts);
}

function namesNodes({ image, kubernetesVersion }: Input): boolean {
  return image !== undefined || kubernetesVersion !== undefined;
}
