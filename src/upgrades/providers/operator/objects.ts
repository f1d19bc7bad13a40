/** The Cluster API Operator's objects, each of which asks for one provider at one version. */

import { type Reason, reason, say } from '../../../api/reasons.js';
import type { LabelSelector } from '../../../api/selector.js';
import { PROVIDER_TYPES } from '../../../config/provider-types.js';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { hasStatus } from '../../../kube/errors.js';
import { type Condition, groupOf, type KubeObject, nameOf } from '../../../kube/objects.js';
import { minorsBetween } from '../../../lib/kubernetes-versions.js';
import type { Change } from '../../../run/delivery/change.js';

export const OPERATOR_GROUP = 'operator.cluster.x-k8s.io';

export interface OperatorObject extends KubeObject {
  spec?: {
    version?: string;
    configSecret?: { name: string; namespace?: string };
    fetchConfig?: { url?: string; oci?: string; selector?: LabelSelector };
  };
  status?: { installedVersion?: string; conditions?: Condition[] };
}

export function isOperatorObject(object: KubeObject): object is OperatorObject {
  return groupOf(object.apiVersion) === OPERATOR_GROUP;
}

/** Those whose provider is installed. Where pawl may not list them, the check `gitops` still refuses to fight the Operator. */
export async function listOperatorObjects(kube: KubeClient): Promise<OperatorObject[]> {
  const [apiVersion] = await kube.versionsOf(OPERATOR_GROUP);
  if (!apiVersion) return [];
  const lists = await concurrently(PROVIDER_TYPES, ({ type: kind }) =>
    kube
      .list<OperatorObject>({ apiVersion, kind })
      .catch((error: unknown) => (hasStatus(error, 403) ? [] : Promise.reject(error))),
  );
  return lists.flat().filter(({ status }) => status?.installedVersion);
}

/** `hopName` is unique in the run. */
export function versionChange(live: OperatorObject, version: string, hopName: string): Change {
  const { kind, metadata } = live;
  return {
    key: `${hopName}-${kind.toLowerCase()}-${metadata.name.replaceAll('.', '-')}`,
    title: `${hopName === 'restore' ? 'Revert' : 'Move'} ${nameOf(live)} to ${version}`,
    updates: [{ live, patch: { spec: { version } } }],
  };
}

/** The Operator installs a lower patch, but no lower minor. */
export function whyNoDowngrade(live: OperatorObject, version: string): Reason | undefined {
  const installed = live.status?.installedVersion ?? version;
  if (minorsBetween(installed, version) >= 0) return undefined;
  const text = say`The Cluster API Operator has installed ${{ installed }} for ${{ object: nameOf(live) }}, and does not go back to the minor of ${{ version }}.`;
  return reason('rollback/operator-cannot-downgrade', text);
}

/** What the Operator says is wrong. `Ready` only repeats the Deployment's condition. */
export function operatorErrorOf({ status }: OperatorObject): string | undefined {
  const condition = status?.conditions?.find(({ type, status: is }) => is === 'False' && type !== 'Ready');
  return condition && `${condition.type}: ${condition.message || condition.reason}`;
}
