/** What a role allows, one grant at a time. Pure. */

import type { KubeObject } from '../../../kube/objects.js';

type Rule = Partial<Record<'verbs' | 'apiGroups' | 'resources' | 'resourceNames' | 'nonResourceURLs', string[]>>;

const has = (list: string[] | undefined, value: string) => list?.includes('*') || list?.includes(value);

/** The rules of an aggregated role are those of others. */
export function hasOwnRules({ kind, aggregationRule }: KubeObject): boolean {
  return /^(Cluster)?Role$/.test(kind) && !aggregationRule;
}

/** What `role` allows and `other` does not: the verbs, by `RESOURCE.GROUP` or URL. */
export function grantsBeyond(role: KubeObject | undefined, other: KubeObject | undefined): Map<string, Set<string>> {
  const [rules = [], others = []] = [role?.rules ?? [], other?.rules ?? []] as Rule[][];
  const extra = new Map<string, Set<string>>();
  for (const { verbs = [], apiGroups = [], resources = [], resourceNames = [], nonResourceURLs = [] } of rules) {
    const add = (target: string, covers: (rule: Rule) => unknown) => {
      for (const verb of verbs.filter((each) => !others.some((rule) => has(rule.verbs, each) && covers(rule))))
        extra.set(target, (extra.get(target) ?? new Set<string>()).add(verb));
    };
    // With no names, a rule is for every object.
    const names = resourceNames.length > 0 ? resourceNames : [''];
    for (const group of apiGroups)
      for (const resource of resources)
        for (const name of names) {
          const isNamed = (rule: Rule) => !rule.resourceNames?.length || rule.resourceNames.includes(name);
          const covers = (rule: Rule) => has(rule.apiGroups, group) && has(rule.resources, resource) && isNamed(rule);
          add(group ? `${resource}.${group}` : resource, covers);
        }
    for (const url of nonResourceURLs) add(url, (rule) => has(rule.nonResourceURLs, url));
  }
  return extra;
}
