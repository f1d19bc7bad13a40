/** In which step a plan's point of no return lies. Pure. */
import type { KindPlan } from '../../../run/operation.js';
import { operatorsPointOfNoReturn } from '../operator/plan.js';
import type { ProvidersPin } from '../pinned.js';
import { pointOfNoReturn } from './snapshot.js';

/** Where no provider's installation is that point, cert-manager's is. */
export function withNoReturnStep<Plan extends KindPlan<unknown, ProvidersPin>>(plan: Plan): Plan {
  if (!plan.pointOfNoReturn) return plan;
  const { snapshot, hops } = plan.pinned;
  const [step] = [pointOfNoReturn, operatorsPointOfNoReturn].flatMap((pointOf) =>
    hops.flatMap((hop, index) => {
      const first = hop.find((each) => pointOf(snapshot, [[each]]));
      return first ? `hop-${index + 1}/${first.operator ? `operator/${first.name}` : 'install'}` : [];
    }),
  );
  return { ...plan, noReturnStep: step ?? 'cert-manager/install' };
}
