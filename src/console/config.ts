import { createPrivateKey, type KeyObject } from 'node:crypto';
import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { refusal } from '../api/errors.js';
import { anyTimeout } from '../api/options.js';
import { parseInput } from '../api/parse.js';
import { say } from '../api/reasons.js';
import { scalars } from '../config/schema-parts.js';
import { readTextFile } from '../lib/text/decode.js';
import type { Environment } from '../lib/text/environment.js';
import { Lines } from '../lib/text/lines.js';
import { withTypesOf } from '../lib/text/typed.js';
import { isLoopback } from '../lib/text/url.js';
import { parseYaml } from '../lib/text/yaml.js';

const text = z.string().min(1);
const httpUrl = z.url({ protocol: /^https?$/, error: 'expected an http or https URL', abort: true });
const privateUrl = httpUrl.refine(
  (url) => url.startsWith('https:') || isLoopback(new URL(url)),
  'expected https, or http on loopback',
);

const oidcFields = z.strictObject({
  issuer: privateUrl.describe('The URL of the identity provider.'),
  clientId: text.describe('A client whose redirect URI is `url` followed by `/auth/callback`.'),
  clientSecretFromEnv: text
    .optional()
    .describe('Name of the environment variable that holds its secret, if it has one.'),
  clientAuthentication: z
    .enum(['client_secret_basic', 'client_secret_post', 'none'])
    .optional()
    .describe('Default: `none` with no secret, else `client_secret_basic` unless the provider lists only the other.'),
  scopes: z
    .array(text)
    .optional()
    .describe('What to ask for beside `openid`. Default: `profile`, `email`, and `groups` where the provider has it.'),
  nameClaim: text.default('email').describe('The claim by which people are shown and recorded.'),
  groupsClaim: text.default('groups').describe('The claim that lists their groups. Dots lead into a nested one.'),
  groupsSeparator: text.optional().describe('Splits that claim where it is one string. Default: it is one group.'),
  sessionLasts: anyTimeout.default('8h').describe('A change of groups takes effect only with the next login.'),
});

const oidcSchema = oidcFields.refine(
  ({ clientAuthentication: method, clientSecretFromEnv }) => !method || (method === 'none') === !clientSecretFromEnv,
  { error: 'with none leave out clientSecretFromEnv, and with the others give it', path: ['clientAuthentication'] },
);

const address = text.regex(/^[^@\s*]+@[^@\s*]+$/, 'expected a whole address, such as anna@example.com');
const domain = text.regex(/^[^@\s*.][^@\s*]*$/, 'expected a whole domain, such as example.com');

const grantFields = z.strictObject({
  role: z
    .enum(['viewer', 'operator', 'approver'])
    .describe('An operator plans, starts and controls runs, and an approver approves them. Both also view.'),
  groups: z.array(text).min(1).optional().describe('Whoever is in one of these has the role.'),
  emails: z.array(address).min(1).optional().describe('So has whoever has one of these as a verified address.'),
  domains: z.array(domain).min(1).optional().describe('Only for `viewer`: so has every verified address at these.'),
  labels: scalars
    .default({})
    .describe("On the management clusters that have all of these in the worker's configuration. Default: on all."),
});

const grantSchema = grantFields
  .refine(({ groups, emails, domains }) => groups || emails || domains, 'it needs groups, emails or domains')
  .refine(({ role, domains }) => !domains || role === 'viewer', {
    error: 'only for the role viewer, since someone with a second address could approve their own run. Use emails',
    path: ['domains'],
  });

const ANY_TENANT = /^https:\/\/login\.microsoftonline\.com\/(common|organizations)(\/|$)/i;

/** Entra then vouches for every tenant. Only a group's object id is one that no other tenant can have. */
function trustsAnyTenant({ issuer, groupsClaim }: OidcConfig, roles: Grant[]): boolean {
  const isById = ({ groups = [] }: Grant) => groups.every((group) => z.guid().safeParse(group).success);
  return ANY_TENANT.test(issuer) && !(groupsClaim === 'groups' && roles.every(isById));
}

export const consoleConfigSchema = z
  .strictObject({
    version: z.literal(1, 'expected 1, the only version of this file').describe('The version of this format.'),
    url: privateUrl
      .refine((url) => new URL(url).pathname === '/', 'expected no path')
      .optional()
      .describe('Where people reach the console. It answers to no other host name. Needed with `oidc`.'),
    temporalUi: httpUrl.optional().describe("The base URL of Temporal's UI, to link each run to its history."),
    oidc: oidcSchema
      .optional()
      .describe('Without it, the console listens on loopback only, and prints a URL with a token.'),
    signingKey: text
      .optional()
      .describe('Path of an Ed25519 private key in PEM. It signs statements and seals sessions. Needed with `oidc`.'),
    roles: z.array(grantSchema).default([]).describe('Who may do what. Needed with `oidc`.'),
  })
  .refine((config) => !config.oidc || (config.url && config.signingKey && config.roles.length > 0), {
    error: 'it needs url, signingKey and roles',
    path: ['oidc'],
  })
  .refine(({ oidc, roles }) => !oidc || !trustsAnyTenant(oidc, roles), {
    error: "any tenant's administrator could hand out these roles. Write your tenant's id in the URL",
    path: ['oidc', 'issuer'],
  })
  .refine((config) => config.oidc || config.roles.length === 0, { error: 'they need oidc', path: ['roles'] });

export type ConsoleConfig = z.output<typeof consoleConfigSchema>;
export type OidcConfig = z.output<typeof oidcSchema>;
export type Grant = z.output<typeof grantSchema>;

export interface Settings extends ConsoleConfig {
  key?: KeyObject;
  clientSecret?: string;
  /** Gives the proxy and the certificate authorities for the identity provider. */
  env: Environment;
}

export async function loadSettings(file: string | undefined, env: Environment): Promise<Settings> {
  if (!file) return { ...consoleConfigSchema.parse({ version: 1 }), env };
  const content = await readTextFile(file, "the console's configuration");
  const lines = new Lines(file, content);
  const written = parseYaml(content, file, { asWritten: true, uniqueKeys: true });
  const typed = withTypesOf(consoleConfigSchema, written ?? {});
  const config = lines.checking(() => parseInput(consoleConfigSchema, typed, `the configuration in ${file}`));
  const variable = config.oidc?.clientSecretFromEnv;
  const clientSecret = variable && env[variable]?.trim();
  if (variable && !clientSecret)
    throw refusal(
      'console/no-secret',
      lines.at('oidc.clientSecretFromEnv', say`The variable ${{ variable }}, the OIDC client's secret, is not set.`),
      'Set it.',
    );
  const key = config.signingKey && config.oidc ? await readKey(resolve(dirname(file), config.signingKey)) : undefined;
  return { ...config, key, clientSecret, env };
}

async function readKey(path: string): Promise<KeyObject> {
  const pem = await readTextFile(path, 'the signing key');
  try {
    const key = createPrivateKey(pem);
    if (key.asymmetricKeyType === 'ed25519') return key;
  } catch {
    // The parser's message is of no use to anyone.
  }
  throw refusal(
    'console/bad-key',
    say`${{ path }} is not an Ed25519 private key in PEM.`,
    'Make one: openssl genpkey -algorithm ed25519',
  );
}
