/** Where the console does what a remedy's command does. Pure. */
import { pathOf, withQuery } from '../paths.js';

export interface Destination {
  label: string;
  href: string;
}

/** Such as `RUN`: the reader is to put a value in its place. */
const isPlaceholder = (word: string) => /^[A-Z]+$/.test(word);

/** The run that `pawl status` or `pawl fleet status` would show. */
export function runShownBy(args: string[]): string | undefined {
  return ['pawl status', 'pawl fleet status'].includes(args.slice(0, -1).join(' ')) ? args.at(-1) : undefined;
}

/** The fleet that `pawl fleet skip` is about. */
export function fleetSkippedBy(args: string[]): string | undefined {
  return args.slice(0, 3).join(' ') === 'pawl fleet skip' ? args[3] : undefined;
}

/** `cluster` is the management cluster that the remedy is about. Undefined for what only a terminal can do. */
export function destinationOf(args: string[], cluster?: string): Destination | undefined {
  const known = (word = '') => (word && !isPlaceholder(word) ? word : undefined);
  const flag = (name: string) => (args.includes(name) ? known(args[args.indexOf(name) + 1]) : undefined);
  const is = (words: string) => `${args.join(' ')} `.startsWith(`pawl ${words} `);
  const plan = (label: string, values: Record<string, string | undefined>) => ({
    label,
    href: cluster ? withQuery('/plan', { management: cluster, ...values }) : '/clusters',
  });

  const [shown, skipped] = [runShownBy(args), fleetSkippedBy(args)];
  if (shown) return { label: shown, href: pathOf('runs', shown) };
  if (skipped) return { label: 'Choose a cluster to skip', href: `${pathOf('runs', skipped)}#clusters` };
  if (is('list')) return { label: 'History', href: withQuery('/history', { search: cluster }) };
  if (is('upgrade plan')) return { label: 'Providers', href: cluster ? pathOf('clusters', cluster) : '/clusters' };
  if (is('cert-manager ensure'))
    return plan('Plan cert-manager', { type: 'ensureCertManager', certManagerVersion: flag('--cert-manager-version') });
  if (!is('cluster upgrade')) return undefined;
  const place = [flag('--cluster') ?? cluster, flag('-n'), known(args[3])];
  if (!place.every(Boolean)) return { label: 'Clusters', href: '/clusters' };
  const version = flag('--kubernetes-version');
  return { label: `Plan ${args[3]}`, href: withQuery('/plan', { workload: place.join('/'), version }) };
}
