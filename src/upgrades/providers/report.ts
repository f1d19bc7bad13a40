/** The providers' part of `pawl report`: what is installed, against the newest releases. */
import type { ComponentReport, ReportClusterInput } from '../../api/report.js';
import { CERT_MANAGER } from '../../releases/labels.js';
import { type LargestStep, upgradesFrom } from '../../releases/policy.js';
import { certManagerRange, certManagerSupportOf, supportedRange, supportOf } from '../../releases/support.js';
import { faultText, type ReportContext, type ReportPart } from '../../run/reporting.js';
import { findV1beta1Users } from './api-versions/v1beta1.js';
import { findCertManager } from './cert-manager/installed.js';
import { type InstalledProvider, readInventory } from './inventory.js';
import { askRepository } from './lookups.js';
import { contractOf } from './plan/contracts.js';

type Target = InstalledProvider | typeof CERT_MANAGER;
type Newest = Pick<ComponentReport, 'newest' | 'newestPatch' | 'contract'>;

export async function reportProviders(context: ReportContext, input: ReportClusterInput): Promise<ReportPart> {
  const { live, inventory } = await readInventory(context.kube);
  const installed = inventory.map((provider): [Target, ComponentReport] => {
    const { label: name, type, version } = provider;
    return [provider, { name, type, version }];
  });
  const { managedBy, running: version } = await findCertManager(context.kube, live);
  const external = managedBy !== 'pawl' || context.session.settings.certManager === 'external' || undefined;
  if (managedBy !== 'absent') installed.push([CERT_MANAGER, { name: CERT_MANAGER, version, external }]);

  const found = await Promise.all(
    installed.map(async ([target, component]) => {
      try {
        return { component: { ...component, ...(await lookUp(context, target, component.version)) } };
      } catch (error) {
        context.signal.throwIfAborted();
        return { component, fault: `The newest release of ${component.name} is not known. ${faultText(error)}` };
      }
    }),
  );
  const components = found.map(({ component }) => ({ ...component, ...supportFor(context, component) }));
  // It is about the whole management cluster, so neither a selection nor a later page has it.
  const isWhole = inventory.length > 0 && !(input.namespace || input.selector || input.after);
  const providers = components.filter(({ type }) => type);
  return {
    components,
    faults: found.flatMap(({ fault }) => fault ?? []),
    v1beta1: isWhole ? await findV1beta1Users(context, providers) : undefined,
  };
}

function supportFor({ session, kubernetes }: ReportContext, { name, type, version }: ComponentReport) {
  const { tables } = session.settings;
  if (!version || (name !== CERT_MANAGER && type !== 'CoreProvider')) return {};
  const [range, support] = type
    ? [supportedRange(tables, version, 'management'), supportOf(tables, version, kubernetes, 'management')]
    : [certManagerRange(tables, version), certManagerSupportOf(tables, version, kubernetes)];
  return { kubernetes: { ...range, supported: support === 'unknown' ? undefined : support === 'supported' } };
}

async function lookUp(context: ReportContext, target: Target, from: string | undefined): Promise<Newest> {
  if (!from) return {};
  return askRepository(context, target, ['newest', from], async (releases) => {
    const versions = await releases.versions(target);
    const newestWithin = async (reach: LargestStep) => {
      for (const version of upgradesFrom(from, versions, reach)) {
        // A tag may be there before its release's files are.
        if (target === CERT_MANAGER || (await releases.releaseSeries(target, version))) return version;
      }
      return from;
    };
    const newest: Newest = { newest: await newestWithin(undefined), newestPatch: await newestWithin('patch') };
    if (target !== CERT_MANAGER) {
      // The newest metadata, which has been read, lists the older series too.
      const listedBy = async (version = from) => contractOf(await releases.releaseSeries(target, version), from);
      newest.contract = await listedBy(newest.newest)
        .then((contract) => contract ?? listedBy())
        .catch(() => undefined);
    }
    return newest;
  });
}
