import type { KubeClient } from './client.js';
import { concurrently } from './concurrently.js';
import { dig } from './objects.js';

export interface Permission {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  namespace?: string;
}

export function mayDoEverything(kube: KubeClient): Promise<boolean> {
  return isAllowed(kube, { verb: '*', group: '*', resource: '*' });
}

export async function missingPermissions(kube: KubeClient, needed: Permission[]): Promise<Permission[]> {
  const distinct = [...new Map(needed.map((each) => [describePermission(each), each])).values()];
  const allowed = await concurrently(distinct, (each) => isAllowed(kube, each));
  return distinct.filter((_, index) => !allowed[index]);
}

export function describePermission({ verb, group, resource, subresource, namespace }: Permission): string {
  return `${verb} ${resource}${group && `.${group}`}${subresource ? `/${subresource}` : ''}${namespace ? ` in ${namespace}` : ''}`;
}

async function isAllowed(kube: KubeClient, resourceAttributes: Permission): Promise<boolean> {
  const review = {
    apiVersion: 'authorization.k8s.io/v1',
    kind: 'SelfSubjectAccessReview',
    metadata: { name: '' },
    spec: { resourceAttributes },
  };
  // A review stores nothing. Saying so keeps it out of any count of writes.
  return dig(await kube.create(review, { dryRun: true }), 'status', 'allowed') === true;
}
