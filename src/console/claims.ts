/** Who a person is, by what their identity provider says of them. Pure. */
import { LONGEST_NAME } from '../api/limits.js';
import { dig, isJsonObject, type JsonObject } from '../lib/json.js';
import type { Signer } from '../run/statement.js';
import type { Grant, OidcConfig } from './config.js';

/** Why a login may lack a role that its person should have. */
export type Gap = 'overage' | 'no-groups' | 'no-address';

export interface User extends Signer {
  /** Of the verified address, where the provider vouches for that too. */
  domain?: string;
  gaps?: Gap[];
}

export type IdToken = JsonObject & { iss: string; sub: string };
type Reading = Pick<OidcConfig, 'nameClaim' | 'groupsClaim' | 'groupsSeparator'>;

const GOOGLE = /^(https:\/\/)?accounts\.google\.com$/;
const LONGEST_ADDRESS = 254;

/** Those that the roles name, each once. An approver's come first, since a statement may not hold them all. */
export function groupsIn(roles: Grant[]): string[] {
  const approvers = roles.filter(({ role }) => role === 'approver');
  return [...new Set([...approvers, ...roles].flatMap(({ groups = [] }) => groups))];
}

function namesAddresses(roles: Grant[]): boolean {
  return roles.some(({ emails, domains }) => emails || domains);
}

/** Only A to Z: in Unicode the Kelvin sign becomes a k, and would pass for someone else's address. */
export function folded(address: string): string {
  return address.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

/** Providers differ in what they put into the ID token, and what only into their user info. */
export function needsUserInfo(token: IdToken, { nameClaim, groupsClaim }: Reading, roles: Grant[]): boolean {
  const wanted = [
    nameClaim,
    ...(groupsIn(roles).length > 0 && !isOverage(token, groupsClaim) ? [groupsClaim] : []),
    ...(namesAddresses(roles) ? ['email', 'email_verified'] : []),
  ];
  return wanted.some((claim) => claimAt(token, claim) === undefined);
}

/** Of their groups it keeps those that the roles name, since people may be in thousands. */
export function userOf(token: IdToken, info: JsonObject, reading: Reading, roles: Grant[]): User {
  const { nameClaim, groupsClaim, groupsSeparator } = reading;
  const claim = (path: string) => claimAt(token, path) ?? claimAt(info, path);
  // An address that anyone could have typed must not stand in an audit as theirs.
  const isDenied = [claim('email_verified'), claim('xms_edov')].some((each) => String(each) === 'false');
  const name = textsOf(nameClaim === 'email' && isDenied ? undefined : claim(nameClaim))[0] ?? token.sub;
  const address = isDenied ? undefined : (addressIn(token, token.iss) ?? addressIn(info, token.iss));

  const listed = claim(groupsClaim);
  const isJoined = typeof listed === 'string' && groupsSeparator;
  const own = new Set(isJoined ? listed.split(groupsSeparator).map((each) => each.trim()) : textsOf(listed));
  const named = groupsIn(roles);
  const gaps: Gap[] = [];
  if (named.length > 0 && listed === undefined) gaps.push(isOverage(token, groupsClaim) ? 'overage' : 'no-groups');
  if (namesAddresses(roles) && !address) gaps.push('no-address');
  const groups = named.filter((group) => own.has(group));
  return { sub: token.sub, name: name.slice(0, LONGEST_NAME), groups, ...address, gaps };
}

/** Dots lead into objects, but a name may have dots too: Auth0's are URLs, and Keycloak's may hold a client's id. */
function claimAt(claims: unknown, path: string): unknown {
  if (!isJsonObject(claims)) return undefined;
  const within = Object.keys(claims)
    .filter((key) => path.startsWith(`${key}.`))
    .map((key) => claimAt(claims[key], path.slice(key.length + 1)));
  return [dig(claims, path), ...within].find((each) => each !== undefined && each !== null && each !== '');
}

function textsOf(claim: unknown): string[] {
  return [claim].flat().flatMap((each) => (['string', 'number'].includes(typeof each) ? String(each) : []));
}

/** Entra leaves out all groups where there are too many, and says where they could be fetched. */
function isOverage(token: IdToken, groupsClaim: string): boolean {
  return Boolean(dig(token, '_claim_names', groupsClaim) || (groupsClaim === 'groups' && token.hasgroups));
}

/** The address and the word for it must come in one answer. Entra gives no such word: `xms_edov` is about the domain. */
function addressIn({ email: given, email_verified: verified, hd }: JsonObject, issuer: string) {
  if (typeof given !== 'string' || given.length > LONGEST_ADDRESS || ![true, 'true'].some((is) => is === verified))
    return undefined;
  const email = folded(given);
  const domain = /^[^@]+@([^@]+)$/.exec(email)?.[1];
  if (!domain) return undefined;
  if (!GOOGLE.test(issuer)) return { email, domain };
  // A private Google account may have any address, and stays verified after its owner has lost the mailbox.
  if (typeof hd === 'string' && hd) return { email, domain: folded(hd) };
  return domain === 'gmail.com' ? { email } : undefined;
}
