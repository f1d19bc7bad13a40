import type { StepResult } from '../../api/activities.js';
import type { GateArgs } from '../../api/gates.js';
import { advice, advised, joined, option, remedyOf } from '../../api/remedies.js';
import { unlessRejected } from '../home.js';
import type { StepContext } from '../operation.js';
import { recordGate } from '../record/record.js';
import { askGate } from './gate.js';

/** The step that runs for each gate that a request names. `occasion` is the step's id. */
export async function passGate(
  context: StepContext<unknown>,
  { occasion: stepId, ...args }: GateArgs & { occasion: string },
): Promise<StepResult> {
  const { run, session, kube, writer, signal, cursor, save, resumedFrom } = context;
  const { clusters, redactor, name: cluster } = session;
  const subject = { ...args, run, cluster };
  const guard = writer.guard;
  const result = await askGate({ clusters, redactor, signal, subject, stepId, guard, cursor, save, resumedFrom });
  if (result.state === 'waiting') return result;
  const { gate, point, version } = args;
  const cause = result.state === 'blocked' ? redactor.text(result.cause) : undefined;
  await unlessRejected(recordGate(kube, writer, run, { gate, point, version, passed: result.state === 'done', cause }));
  if (result.state === 'done') return result;
  const without = advice`To go on without this gate, leave it out of the request and add ${option('supersede', run)}.`;
  return { ...result, ...advised(joined([without, remedyOf(result)])) };
}
