import { permanent, refusal } from '../api/errors.js';
import { say } from '../api/reasons.js';
import { type RunNotice, subjectOf } from '../api/run.js';
import type { WorkerConfig } from '../config/worker-config.js';
import { dig } from '../kube/objects.js';
import { agentFor } from '../lib/net/agent.js';
import { exchange } from '../lib/net/exchange.js';
import { SourceError } from '../lib/net/http.js';
import { isSuccess, isTransient, retryAfterMsOf } from '../lib/net/status.js';
import type { Environment } from '../lib/text/environment.js';
import { loginOf } from '../lib/text/url.js';

const ANSWER_MS = 5000;
const LONGEST_MESSAGE = 2500;

const HEADLINES: Record<RunNotice['event'], string> = {
  approvalNeeded: 'needs approval',
  refused: 'was refused',
  blocked: 'is blocked',
  aborted: 'was aborted',
  rolledBack: 'was rolled back',
  done: 'is done',
  planned: 'has changes to make',
};

/** The URL is a credential, so no message here quotes more of it than its host. */
export function webhookUrlOf({ notifications }: WorkerConfig, env: Environment): URL | undefined {
  if (!notifications) return undefined;
  const { urlFromEnv = '', url = env[urlFromEnv]?.trim() } = notifications;
  if (url && /^https?:\/\//i.test(url) && URL.canParse(url)) return new URL(url);
  const variable = say`The variable ${{ variable: urlFromEnv }}, which notifications.urlFromEnv names,`;
  const remedy = "Set it to the webhook's URL, or take notifications out of the worker's configuration.";
  throw url
    ? refusal('notifications/not-a-url', say`${variable} holds no http or https URL.`, remedy)
    : refusal('notifications/variable-unset', say`${variable} is not set.`, remedy);
}

/** Slack shows `text` and ignores the rest, which is for programs. */
export function payloadOf(notice: RunNotice): RunNotice & { text: string } {
  const { event, type, run, next, url, pointsOfNoReturn = [], waivers = [] } = notice;
  const message =
    notice.message.length > LONGEST_MESSAGE ? `${notice.message.slice(0, LONGEST_MESSAGE)}…` : notice.message;
  const lines = [
    `pawl: ${type} on ${subjectOf(notice, '')} ${HEADLINES[event]} (run ${run})`,
    message,
    ...pointsOfNoReturn.map((point) => `Point of no return: ${point}`),
    ...(waivers.length > 0 ? [`Waived: ${waivers.join(', ')}`] : []),
    ...next,
    ...(url ? [url] : []),
  ];
  // Unescaped, a cluster's own error text could ping a whole channel or disguise a link.
  const text = lines.join('\n').replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
  return { text: text.toWellFormed(), ...notice, message };
}

/** Throws a `PermanentError` where sending it again cannot help. A redirect is not followed. */
export async function postNotice(url: URL, notice: RunNotice, env: Environment): Promise<void> {
  const response = await exchange(url, {
    agent: await agentFor(url, env),
    method: 'POST',
    headers: { authorization: loginOf(url) },
    body: { type: 'application/json', text: JSON.stringify(payloadOf(notice)) },
    signal: AbortSignal.timeout(ANSWER_MS),
  }).catch((error: unknown) => {
    const code = dig(error, 'code');
    const why = code === 'ABORT_ERR' ? `no answer in ${ANSWER_MS / 1000} s` : (code ?? 'no connection');
    throw new Error(`The webhook at ${url.host} was not reached: ${why}.`);
  });
  const status = response.resume().statusCode ?? 0;
  if (isSuccess(status)) return;
  const message = `The webhook at ${url.host} answered HTTP ${status}.`;
  throw isTransient(status)
    ? new SourceError(message, retryAfterMsOf(response))
    : permanent('notifications/rejected', { message, facts: { status } });
}
