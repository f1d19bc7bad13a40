import { say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { type Crd, typeOf } from '../../../kube/crds.js';
import { isRejection, needsConversion } from '../../../kube/errors.js';
import { finding, warning } from '../../../run/checks.js';
import { describeFreeze, freezeAt } from '../../../run/closure.js';
import { ownerRulesOf } from '../../../run/owner-rules.js';

/**
 * Names the frozen workload clusters. Their owners cannot hold up the providers, which all share, but a new release may
 * replace Machines by itself. `crd` is that of Cluster.
 */
export async function checkFreezes(kube: KubeClient, crd: Crd | undefined): Promise<Check[]> {
  const risk = 'pawl changes none of its Machines, but a new release of a provider can replace them.';
  const remedy = "Tell its owner, or read the release's notes on rollouts first.";
  const checks: Check[] = [];
  try {
    for await (const { metadata } of crd ? kube.each(typeOf(crd), { metadataOnly: true }) : []) {
      const rules = ownerRulesOf(metadata, Date.now());
      const freeze = rules && freezeAt(rules, Date.now());
      if (freeze) checks.push(warning('freeze/workload', say`${describeFreeze(rules, freeze)} ${risk}`, remedy));
      if (!rules?.faults?.some(({ rule }) => rule === 'freeze')) continue;
      const text = say`The freeze of Cluster ${{ cluster: `${rules.namespace}/${rules.name}` }} cannot be read. ${risk}`;
      checks.push(warning('freeze/workload-unreadable', text, remedy));
    }
  } catch (error) {
    if (!needsConversion(error) && !isRejection(error)) throw error;
    return [
      finding(
        'unchecked',
        'freeze/clusters-unread',
        'The Clusters cannot be listed, so pawl cannot tell whether one is frozen.',
      ),
    ];
  }
  return checks;
}
