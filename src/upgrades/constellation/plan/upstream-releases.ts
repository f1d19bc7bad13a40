/** What one of upstream's releases asks of a cluster's Helm releases, by the rules of upstream's CLI. */
import type { KubeClient } from '../../../kube/client.js';
import { dig, parseJson } from '../../../lib/json.js';
import { minorOf } from '../../../lib/kubernetes-versions.js';
import { type History, readRelease } from '../helm/history.js';
import { withFacts, withoutStored } from '../helm/template.js';
import type { Cloud, Service } from '../input.js';
import { refusal } from '../parts.js';
import { chartFolder, type OpenRelease } from '../sources/release.js';
import { forcedUpstreamCommand, upstreamCommand } from '../upstream-cli.js';
import { reaches } from '../versions.js';
import { type FactSources, factOf } from './facts.js';
import type { WantedRelease } from './release.js';

export interface UpstreamSubject extends FactSources {
  cloud: Cloud | undefined;
  /** What the cluster runs once this upgrade is done. */
  kubernetes: string;
  histories: Map<string, History>;
}

/** From here on upstream builds all values afresh, and the CSI drivers are a release of their own. */
const REBUILT = 'v2.10';
const CSI = 'constellation-csi';
const ADDED_LATER: Service[] = ['coredns', CSI, 'aws-load-balancer-controller'];

export async function wantedOfUpstream(
  kube: KubeClient,
  release: OpenRelease,
  subject: UpstreamSubject,
): Promise<WantedRelease[]> {
  const { version, cloud, stored, histories } = subject;
  if (!cloud) throw refusal('The cluster does not say what its provider is.', 'Give "provider" in the request.');
  const conformance = dig(stored.cilium, 'cni', 'chainingMode') === 'portmap';
  const settings = release.settings.filter((each) => each.cloud === cloud && each.conformance === conformance);
  const byHand = `Run ${upstreamCommand(version, 'helm')}.`;
  if (!settings[0]) throw refusal(`pawl does not upgrade the services of ${version} on ${cloud}.`, byHand);
  const setting = settings.find(({ kubernetes }) => minorOf(kubernetes) === minorOf(subject.kubernetes));
  const hasCsi = await usesCsi(kube, subject, cloud);

  const listed = (setting ?? settings[0]).releases.filter(({ name }) => name !== CSI || hasCsi);
  return listed.map(({ name, values: template }) => ({
    name,
    chart: chartFolder(release.folder, name),
    destructive: name === 'cert-manager',
    installs: ADDED_LATER.includes(name),
    freesJoinConfig: reaches(version, '2.11'),
    ...leapOf(name, version),
    values() {
      if (!setting) {
        throw refusal(
          `${version} does not support Kubernetes ${subject.kubernetes}.`,
          `Ask also for one of ${settings.map(({ kubernetes }) => kubernetes).join(', ')}, with --kubernetes-version.`,
        );
      }
      if (name === 'constellation-services' && histories.has(name)) assertCarriesOver(subject, byHand);
      const values = withFacts(template, (fact) => factOf(fact, subject));
      return reaches(version, REBUILT) ? { values, replacesValues: true } : { values: withoutStored(values) };
    },
  }));
}

function leapOf(name: Service, version: string): Pick<WantedRelease, 'leap'> {
  if (name === 'cilium' || name === 'cert-manager') return { leap: 'take' };
  if (name !== 'aws-load-balancer-controller') return {};
  const iam = '`constellation iam upgrade apply`';
  return { leap: { leaveTo: `To have it, run ${iam}, and then ${forcedUpstreamCommand(version, 'helm')}.` } };
}

/** The last services from before the split say so, even where a run that was cut short has replaced their values. */
async function usesCsi(kube: KubeClient, { version, histories }: UpstreamSubject, cloud: Cloud): Promise<boolean> {
  const own = histories.get(CSI);
  if (own) return own.latest.status !== 'uninstalled';
  if (minorOf(version) !== REBUILT) return false;
  for (const revision of histories.get('constellation-services')?.revisions ?? []) {
    const { chart, config } = await readRelease(kube, revision);
    if (!reaches(chart.metadata.version, REBUILT)) return dig(config, cloud, 'deployCSIDriver') === true;
  }
  return false;
}

/** Refuses the two steps that need something which neither the source nor the cluster has. */
function assertCarriesOver({ version, stored, variant, join }: UpstreamSubject, byHand: string): void {
  const azure = parseJson(String(dig(stored['constellation-services'], 'ccm', 'Azure', 'azureConfig')));
  if (reaches(version, REBUILT) && dig(azure, 'aadClientSecret')) {
    throw refusal(
      `The services sign in to Azure with a client secret, and ${version} needs a managed identity.`,
      byHand,
    );
  }
  if (reaches(version, '2.14') && variant === 'aws-sev-snp' && !dig(parseJson(join?.text ?? ''), 'amdRootKey')) {
    throw refusal(
      `${version} checks AWS's SEV-SNP reports against firmware versions and a root key that join-config lacks.`,
      `Run ${upstreamCommand(version, 'attestationconfig')}, and then pawl again.`,
    );
  }
}
