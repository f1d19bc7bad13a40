import type { Connection } from '@temporalio/client';
import { dig } from '../../lib/json.js';

const NAMES = ['PawlCluster', 'PawlPhase', 'PawlRun'];
/** Temporal's number for that type, and gRPC's for a bad query. */
const KEYWORD = 2;
const INVALID_ARGUMENT = 3;
const ANSWER_MS = 10_000;

/**
 * Those of pawl's search attributes that runs may set, and why any other stays empty. Setting one that does not exist
 * would leave a run stuck. `declared` counts only where this user may not list them, as on Temporal Cloud.
 */
export async function findSearchAttributes(
  connection: Connection,
  namespace: string,
  declared: boolean | undefined,
): Promise<{ searchAttributes: string[]; whyEmpty?: string }> {
  if (declared === false) return { searchAttributes: [] };
  const ask = <Answer>(question: () => Promise<Answer>) => connection.withDeadline(Date.now() + ANSWER_MS, question);
  const listed = await ask(() => connection.operatorService.listSearchAttributes({ namespace })).catch(() => undefined);
  const isRefusedInQuery = (name: string) =>
    ask(() => connection.workflowService.countWorkflowExecutions({ namespace, query: `${name} = "pawl"` })).then(
      () => false,
      (error: unknown) => dig(error, 'code') === INVALID_ARGUMENT,
    );
  const searchAttributes: string[] = [];
  for (const name of NAMES) {
    const exists = listed ? listed.customAttributes[name] === KEYWORD : declared && !(await isRefusedInQuery(name));
    if (exists) searchAttributes.push(name);
  }
  const empty = NAMES.filter((name) => !searchAttributes.includes(name)).join(', ');
  if (!empty) return { searchAttributes };
  const why =
    listed || declared
      ? 'The namespace has no such Keyword attribute. Add it, and start the worker again.'
      : "The worker cannot list the namespace's own. If they exist there as Keywords, set searchAttributes: true in its configuration.";
  return { searchAttributes, whyEmpty: `Runs leave these search attributes empty: ${empty}. ${why}` };
}
