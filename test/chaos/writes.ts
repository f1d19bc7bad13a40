import type { ProxiedRequest } from '../../lab/fault-proxy.js';

const RUN_ID = /-\d{8}-[0-9a-f]{8}/g;

export function withoutRunIds(text: string): string {
  return text.replace(RUN_ID, '-RUN');
}

/** Helm sends its release Secrets as protobuf, of which only the name is read. */
export function sentIn(body: string) {
  if (!body.startsWith('k8s\0')) return JSON.parse(body || '{}');
  return { metadata: { name: /sh\.helm\.release\.v1\.[a-z-]+\.v\d+/.exec(body)?.[0] } };
}

/** Names a write so that it has the same name in every run: `PUT capi-system/deployments/capi-controller-manager`. */
export function nameOfWrite({ method, path, body }: ProxiedRequest): string {
  const sent = sentIn(body);
  const target = path.split('?')[0].replace(/^\/(api|apis\/[^/]+)\/[^/]+\/(namespaces\/(?=[^/]+\/))?/, '');
  const created = method === 'POST' ? `/${sent.metadata?.name ?? sent.metadata?.generateName}` : '';
  const words = [method, target + created, ...purposeOf(sent)].filter(Boolean);
  return withoutRunIds(words.join(' '))
    .replace(/(-RUN-[a-z\d-]+)-[0-9a-f]{10}-(\d+)/, '$1-part-$2')
    .replace(/-RUN\.[0-9a-f]{12}/, '-RUN');
}

/** The lock and the record are written at every step, so the step is part of the name. */
function purposeOf({ kind, metadata, data, status, reason }): (string | undefined)[] {
  if (kind === 'Upgrade') return [status?.step, status?.phase];
  if (kind === 'Event') return [reason];
  if (!metadata?.name?.startsWith('pawl-claims')) return [];
  const key = Object.keys(data).find((each) => each.startsWith('claim.'));
  if (!key && data.wanted) return ['(wanted)'];
  if (!key) return [data.finished === '[]' ? '(empty)' : '(no lock)'];
  const { position, view } = JSON.parse(data[key]);
  return [position.step, view.waiting && !view.waiting.failing ? 'waiting' : view.phase];
}

/** The lease is renewed by a timer, so only its first renewal is a write of its own. */
export function repeatsByTimer(name: string): boolean {
  return /^PUT pawl-system\/leases\//.test(name);
}
