import { refusal } from '../api/errors.js';
import { say } from '../api/reasons.js';

export interface SourceTokens {
  github?: string | undefined;
  gitlab?: string | undefined;
  ociUsername?: string | undefined;
  ociPassword?: string | undefined;
  ociAccessToken?: string | undefined;
  ociRefreshToken?: string | undefined;
}

/** The kinds of source that can be on any host. */
const KINDS = [
  {
    name: 'OCI',
    has: ({ protocol }: URL) => protocol === 'oci:' || protocol === 'oci+http:',
    fields: ['ociUsername', 'ociPassword', 'ociAccessToken', 'ociRefreshToken'],
    hosts: 'PAWL_OCI_HOSTS',
  },
  {
    name: 'GitLab',
    has: ({ pathname }: URL) => pathname.includes('/api/v4/projects/'),
    fields: ['gitlab'],
    hosts: 'PAWL_GITLAB_HOSTS',
  },
] as const;

/** The tokens that one source may be sent. A variable does not say which host it is for, and pawl does not guess. */
export function tokensFor(
  source: string,
  allSources: string[],
  tokens: SourceTokens,
  setting: (name: string) => string | undefined,
): SourceTokens {
  const url = URL.parse(source);
  const kind = url && KINDS.find(({ has }) => has(url));
  if (!url || !kind?.fields.some((field) => tokens[field])) return tokens;
  if (url.username) return {};
  const named = setting(kind.hosts)?.toLowerCase();
  if (named) return named.split(/[\s,]+/).includes(url.host.toLowerCase()) ? tokens : {};

  const others = allSources.flatMap((each) => URL.parse(each) ?? []).filter((each) => kind.has(each) && !each.username);
  const hosts = [...new Set([url, ...others].map(({ host }) => host.toLowerCase()))].sort();
  if (hosts.length === 1) return tokens;
  const text = say`${{ kind: kind.name, hosts }} credentials are set, and there are ${kind.name} sources on several hosts: ${hosts.join(', ')}.`;
  throw refusal(
    'source/ambiguous-credentials',
    text,
    `Set ${kind.hosts} to the hosts that may receive them, separated by commas.`,
  );
}
