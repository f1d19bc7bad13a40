/** What `pawl report` says of skew, unsupported components and v1beta1: as text, in CSV and in the console. */
import { listed } from '../../api/reasons.js';
import { type ClusterReport, type ComponentReport, V1BETA1_USERS, type V1beta1User } from '../../api/report.js';
import { titled } from '../../terminal/plan.js';

const WORDING: Record<V1beta1User['kind'], { plural: string; of(name: string, examples: string): string }> = {
  provider: { plural: 'providers', of: (name, version) => `The provider ${name} ${version} follows that contract.` },
  crds: { plural: 'owners of CRDs', of: (name, crds) => `CRDs of ${name} lack the label of v1beta2: ${crds}.` },
  writer: { plural: 'writers', of: (name, objects) => `${name} last wrote ${objects} in it.` },
  clusterClass: { plural: 'ClusterClasses', of: (name, uses) => `ClusterClass ${name} names it: ${uses}.` },
  file: { plural: 'files', of: (name, types) => `The file ${name} in Git has ${types}.` },
};

/** `skew`: by how many minors something is behind the control plane. */
export function skewText(skew: number | undefined): string {
  const minors = skew && `${Math.abs(skew)} minor${Math.abs(skew) > 1 ? 's' : ''} ${skew > 0 ? 'behind' : 'ahead'}`;
  return skew === undefined ? 'skew unknown' : minors || 'in step';
}

export function supportLines({ version: runs }: ClusterReport, { name, version, kubernetes }: ComponentReport) {
  if (!kubernetes || kubernetes.supported) return [];
  return kubernetes.supported === false
    ? [`${name} ${version} supports Kubernetes ${kubernetes.oldest} to ${kubernetes.newest}, and not ${runs}.`]
    : [`pawl's tables do not say whether ${name} ${version} supports Kubernetes ${runs}.`];
}

/** Each user, how many are left out, and what could not be read. */
export function v1beta1Entries({ v1beta1 }: ClusterReport): { kind: string; name?: string; text: string }[] {
  if (!v1beta1) return [];
  const users = V1BETA1_USERS.flatMap((kind) => {
    const { plural, of } = WORDING[kind];
    const shown = v1beta1.users.filter((user) => user.kind === kind);
    const left = v1beta1.counts[kind] - shown.length;
    return [
      ...shown.map(({ name, count, examples }) => ({
        kind,
        name,
        text: of(name, listed(examples, examples.length, count)),
      })),
      ...(left > 0 ? [{ kind, text: `And ${left} more ${plural}.` }] : []),
    ];
  });
  return [...users, ...v1beta1.unread.map((text) => ({ kind: 'unread', text }))];
}

export function v1beta1Lines(report: ClusterReport): string[] {
  const { cluster, v1beta1 } = report;
  const lines = v1beta1Entries(report).map(({ text }) => text);
  if (!v1beta1 || lines.length === 0) return [];
  const end = v1beta1.endsWith ? `, which ends with Cluster API ${v1beta1.endsWith}` : '';
  const git = v1beta1.searchedGit
    ? []
    : ['No files were searched, since the configuration has no Git repository for it.'];
  return titled(`${cluster}, users of v1beta1${end}`, [...lines, ...git]);
}
