import { gzipSync } from 'node:zlib';
import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { advice, command } from '../../../api/remedies.js';
import type { KubeClient } from '../../../kube/client.js';
import { unpackRelease } from '../../../kube/helm-release.js';
import { dig, type JsonObject, type KubeObject, nameOf, refOf } from '../../../kube/objects.js';
import { SECRET } from '../../../kube/types.js';
import type { Writer } from '../../../kube/writer.js';
import { grouped } from '../../../lib/grouped.js';
import { SYSTEM } from '../cluster/node-version.js';
import { objectsIn } from './chart.js';

/**
 * Marks a revision as pawl's. Helm hands labels on to the next revision, whoever makes it, so the value is the number
 * of the one revision for which the mark counts.
 */
export const REVISION_LABEL = 'pawl.dev/revision';
/** `helm rollback` takes no label, so the relay creates each revision of pawl's under this field manager. */
export const REVISION_MANAGER = 'pawl-helm';

export interface Revision {
  release: string;
  number: number;
  status: string;
  /** Metadata only. */
  secret: KubeObject;
}

/** What Helm stores for a revision, and prints for a dry run. */
export interface StoredRelease {
  info: { status: string; description?: string };
  chart: { metadata: { version: string } };
  config?: JsonObject | null;
  manifest?: string;
  hooks?: { manifest: string }[] | null;
}

export interface History {
  /** Newest first. */
  revisions: Revision[];
  latest: Revision;
  /** The last revision that worked, from which an upgrade starts. */
  base: Revision | undefined;
  /** The latest revision is one that pawl began and did not finish. */
  interrupted: boolean;
}

interface ReleaseSecret extends KubeObject {
  data: { release: string };
}

/** Every release in kube-system, by its exact name. */
export async function readHistories(kube: KubeClient): Promise<Map<string, History>> {
  const secrets = await kube.list(SECRET, { namespace: SYSTEM, labels: { owner: 'helm' }, metadataOnly: true });
  const all = secrets.map(revisionOf).sort((a, b) => b.number - a.number);
  const histories = new Map<string, History>();
  for (const [name, revisions] of grouped(all, ({ release }) => release)) {
    const latest = revisions[0] as Revision;
    const withStatus = (status: string) => revisions.find((each) => each.status === status);
    const base = withStatus('deployed') ?? withStatus('superseded');
    histories.set(name, { revisions, latest, base, interrupted: isInterrupted(revisions) });
  }
  return histories;
}

function revisionOf(secret: KubeObject): Revision {
  const { name = '', version, status = '' } = secret.metadata.labels ?? {};
  return { release: name, number: Number(version), status, secret };
}

export function isMarked({ number, secret }: Revision): boolean {
  const { labels, managedFields = [] } = secret.metadata;
  return (
    labels?.[REVISION_LABEL] === String(number) || managedFields.some(({ manager }) => manager === REVISION_MANAGER)
  );
}

/** Someone's failed attempt to repair a revision of pawl's leaves it as it was. A pending one is theirs to finish. */
function isInterrupted(revisions: Revision[]): boolean {
  for (const revision of revisions) {
    const { status } = revision;
    if (status !== 'failed' && !isPending(status)) return false;
    if (isMarked(revision)) return true;
    if (status !== 'failed') return false;
  }
  return false;
}

export function isPending(status: string): boolean {
  return status.startsWith('pending-');
}

/** The revision to upgrade from. Refuses a release that has none. */
export function baseOf(name: string, history: History | undefined): Revision {
  const base = workingRevisionOf(name, history);
  if (base) return base;
  if (!history || history.latest.status === 'uninstalled') {
    const text = say`There is no Helm release ${{ release: name }} in ${SYSTEM}.`;
    throw refusal('constellation/release-missing', text, 'pawl does not install this one; install it first.');
  }
  const text = say`No revision of ${{ release: name }} was ever deployed.`;
  throw refusal('constellation/never-deployed', text, advice`See: ${command`helm history ${name} -n ${SYSTEM}`}`);
}

/** Nothing where no revision works. Refuses a release that someone else is in the middle of changing. */
export function workingRevisionOf(name: string, history: History | undefined): Revision | undefined {
  if (!history || history.latest.status === 'uninstalled') return undefined;
  const { latest, base, interrupted } = history;
  if ((isPending(latest.status) || latest.status === 'uninstalling') && !interrupted) {
    const way = base ? ['rollback', name, String(base.number)] : ['history', name];
    throw refusal(
      'constellation/release-pending',
      say`Revision ${{ revision: latest.number }} of ${{ release: name }} is ${{ status: latest.status }}, and pawl did not start it.`,
      advice`Wait for whoever started it. If their helm is no longer running, begin with: ${command`helm ${way} -n ${SYSTEM}`}`,
    );
  }
  return base;
}

export async function readRelease(kube: KubeClient, { secret }: Revision): Promise<StoredRelease> {
  const live = await kube.get<ReleaseSecret>(refOf(secret));
  if (!live) throw new Error(`${nameOf(secret)} has just been deleted.`);
  return decode(live);
}

/** Changes the status of a revision, unless it has changed since it was listed. */
export async function setStatus(writer: Writer, revision: Revision, status: string, description?: string) {
  await writer.update<ReleaseSecret>(refOf(revision.secret), (live) => {
    if (live.metadata.labels?.status !== revision.status) return undefined;
    const release = decode(live);
    release.info = { ...release.info, status, ...(description && { description }) };
    live.metadata.labels.status = status;
    return { ...live, data: { ...live.data, release: btoa(gzipSync(JSON.stringify(release)).toString('base64')) } };
  });
}

function decode(secret: ReleaseSecret): StoredRelease {
  const release = unpackRelease(Buffer.from(secret.data?.release ?? '', 'base64').toString());
  if (typeof dig(release, 'chart', 'metadata', 'version') === 'string') return release as StoredRelease;
  throw refusal(
    'constellation/release-unreadable',
    say`${{ object: nameOf(secret) }} is not a Helm release that can be read.`,
    'Restore it from a backup.',
  );
}

export function objectsOf(release: StoredRelease | undefined): KubeObject[] {
  const manifests = [release?.manifest ?? '', ...(release?.hooks ?? []).map((hook) => hook.manifest)];
  return manifests.flatMap((text) => objectsIn(text, 'a Helm manifest'));
}
