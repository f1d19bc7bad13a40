/** The command line's session at a console. Only statements that the console has signed go on to Temporal. */
import { createHash, randomBytes } from 'node:crypto';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { z } from 'zod';
import { type Cause, messageOf, Refusal, refusal } from '../api/errors.js';
import type { RunOptions } from '../api/options.js';
import { say } from '../api/reasons.js';
import type { Control } from '../api/remedies.js';
import type { ControlRequest } from '../api/run.js';
import { dig, parseJson } from '../lib/json.js';
import { isUntrusted, NAME_AUTHORITY, requestOnce } from '../lib/net/http.js';
import { readTextFileIfPresent } from '../lib/text/decode.js';
import { isLoopback, urlWith } from '../lib/text/url.js';
import { faultText } from '../run/reporting.js';
import type { Standing } from '../run/statement.js';
import { pawlHome } from '../service/embedded/state.js';
import { Output } from '../terminal/output.js';

const ANSWER_MS = 20_000;
/** For a control that works without a signature. */
const HURRIED_MS = 3000;
const loginSchema = z.object({ url: z.string(), token: z.string(), name: z.string(), expiresAt: z.string() });
const { note } = new Output(false);

const loginFile = () => join(pawlHome(process.env), 'login.json');

/** The code is typed over, and not redirected, so that it also works where the browser is on another machine. */
export async function logIn(address: string): Promise<void> {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url || !(url.protocol === 'https:' || (url.protocol === 'http:' && isLoopback(url))))
    throw refusal('usage/not-https', say`"${{ address }}" is not an https URL.`, "Give the console's URL.");
  const verifier = randomBytes(32).toString('base64url');
  const challenge = createHash('sha256').update(verifier).digest('base64url');
  note(`Open this in a browser, and paste the code that it shows here:\n${urlWith(url.origin, 'login', challenge)}`);
  const code = await pastedLine();
  const login = loginSchema.parse({
    ...(await post(url.origin, ['auth', 'token'], { code: code.trim(), verifier })),
    url: url.origin,
  });
  await mkdir(dirname(loginFile()), { recursive: true, mode: 0o700 });
  await rm(loginFile(), { force: true });
  await writeFile(loginFile(), JSON.stringify(login), { mode: 0o600 });
  note(`Logged in as ${login.name}, until ${login.expiresAt}.`);
}

/** Left to itself, a terminal takes only so much in one line, and the code of someone in many groups is long. */
async function pastedLine(): Promise<string> {
  const { stdin: input, stderr: output } = process;
  const lines = createInterface({ input, output, terminal: Boolean(input.isTTY && output.isTTY), prompt: '' });
  lines.on('SIGINT', () => process.kill(process.pid, 'SIGINT'));
  const { value = '' } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  return value;
}

export async function logOut(): Promise<void> {
  await rm(loginFile(), { force: true });
  note('Logged out.');
}

/** The input with the console's signed statement of who asks, for someone who has logged in. */
export async function signedRequest<Input extends Pick<RunOptions, 'planOnly'>>(
  type: string,
  input: Input,
  standing?: Standing,
  basedOn?: { input: unknown; createdAt: string },
): Promise<Input> {
  if (input.planOnly) return input;
  return { ...input, ...(await signedBy(['requests', 'sign'], { type, input, standing, basedOn })) };
}

export async function signedControl(run: string, control: Control, request: ControlRequest): Promise<ControlRequest> {
  const digest = control === 'approve' ? request.planDigest : undefined;
  return {
    ...request,
    ...(await signedBy(['runs', run, control, 'sign'], { digest }, control === 'approve' ? ANSWER_MS : HURRIED_MS)),
  };
}

/** For what is not signed. The last login still says more than the name of this machine's user. */
export async function nameOfLogin(): Promise<string | undefined> {
  return (await savedLogin().catch(() => undefined))?.name.slice(0, 200);
}

async function savedLogin() {
  const text = await readTextFileIfPresent(loginFile(), 'the login');
  const { data: login } = loginSchema.safeParse(parseJson(text ?? ''));
  if (login || text === undefined) return login;
  throw refusal('login/damaged', say`${{ file: loginFile() }} is not as pawl wrote it.`, 'Run `pawl login` again.');
}

/** An abort must not depend on a console, and the worker refuses whatever needs a signature and has none. */
async function signedBy(path: string[], body: object, timeoutMs = ANSWER_MS): Promise<object> {
  try {
    const login = await savedLogin();
    return login ? await post(login.url, ['api', ...path], body, login.token, timeoutMs) : {};
  } catch (error) {
    if (error instanceof Refusal && error.causes.some(({ code }) => code === 'schedule/not-as-signed')) throw error;
    note(`Warning: this is sent unsigned. ${faultText(error)}`);
    return {};
  }
}

async function post(
  origin: string,
  path: string[],
  body: object,
  token?: string,
  timeoutMs = ANSWER_MS,
): Promise<object> {
  const url = urlWith(origin, ...path);
  const response = await requestOnce(url, {
    env: process.env,
    method: 'POST',
    headers: { authorization: token && `Bearer ${token}` },
    body: { type: 'application/json', text: JSON.stringify(body) },
    timeoutMs,
  }).catch((error: unknown) => {
    if (error instanceof Refusal) throw error;
    const remedy = isUntrusted(error) ? NAME_AUTHORITY : 'Check the URL, HTTPS_PROXY and NO_PROXY.';
    throw refusal('login/unreachable', say`Cannot reach ${{ origin }}: ${messageOf(error)}.`, remedy);
  });
  const answer = parseJson(response.body.toString());
  if (response.status === 200 && answer) return answer;
  const causes = dig(answer, 'causes');
  throw Array.isArray(causes)
    ? new Refusal(causes as Cause[])
    : refusal(
        'login/not-a-console',
        say`${{ origin }} answered HTTP ${{ status: response.status }}.`,
        "Check that it is pawl's console.",
      );
}
