/** Puts the gates that a request names between a kind's steps. A request that names none keeps its steps as they are. */
import { type GateArgs, type GatePoint, workloadOf } from '../../api/gates.js';
import type { RunOptions } from '../../api/options.js';
import type { PlannedStep } from './runbook.js';

export function withGates(steps: PlannedStep[], input: RunOptions): PlannedStep[] {
  const { gates } = input;
  const last = steps.at(-1);
  if (!gates || !last) return steps;

  const gatesAt = (point: GatePoint, after?: PlannedStep, next?: PlannedStep) =>
    (gates[point] ?? []).map((gate): PlannedStep => {
      const id = `${after ? `${after.id}/` : ''}gate/${gate}`;
      const args: GateArgs = { gate, point, ...workloadOf(input), version: after?.reaches?.version };
      // A gate changes nothing of the upgrade's, so the way back from it is that from the step beside it.
      const beside = next ?? last;
      return {
        id,
        title: `Pass the gate "${gate}" ${after ? `after: ${after.title}` : 'before the run'}`,
        activity: 'passGate',
        args: { ...args, occasion: id },
        stops: next?.stops === 'never' ? 'never' : 'anywhere',
        undo: beside.undo,
        gate: { judgedAs: { id: beside.id, activity: beside.activity, args: beside.args, begun: !next } },
      };
    });

  const marksHops = steps.some(({ reaches }) => reaches?.point === 'afterHop');
  const pointAfter = (step: PlannedStep) => step.reaches?.point ?? (step === last && !marksHops && 'afterHop');
  return [
    ...gatesAt('before', undefined, steps[0]),
    ...steps.flatMap((step, index) => {
      const point = pointAfter(step);
      return [step, ...(point ? gatesAt(point, step, steps[index + 1]) : [])];
    }),
  ];
}
