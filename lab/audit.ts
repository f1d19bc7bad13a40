import { createReadStream, statSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

export const PRODUCT_USER = 'pawl';

export const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  rules: [
    { level: 'Metadata', users: [PRODUCT_USER] },
    { level: 'Metadata', userGroups: ['system:serviceaccounts'] },
  ],
};

export interface AuditedRequest {
  verb: string;
  /** Empty for discovery and other requests that name no resource. */
  resource: string;
  subresource: string | undefined;
  group: string;
  namespace: string | undefined;
  name: string | undefined;
  /** With the query. */
  path: string;
  dryRun: boolean;
  /** 0 if the request has had no answer. */
  code: number;
  userAgent: string;
  /** When it arrived, in RFC 3339 with microseconds. */
  time: string;
}

interface AuditEvent {
  auditID: string;
  stage: string;
  verb: string;
  requestURI: string;
  user: { username: string };
  userAgent?: string;
  objectRef?: { resource?: string; subresource?: string; apiGroup?: string; namespace?: string; name?: string };
  responseStatus?: { code: number };
  requestReceivedTimestamp: string;
}

const WRITE_VERBS = new Set(['create', 'update', 'patch', 'delete', 'deletecollection']);
const ANSWER_WAIT_MS = 2_000;

/** Whether a create of this resource only asks a question, and stores nothing. */
export function isReview(resource: string): boolean {
  return /accessreviews$|^selfsubject.*reviews$/.test(resource);
}

/** The API server's own record of what the product asked of it. */
export class Audit {
  constructor(private readonly file: string) {}

  mark(): number {
    return statSync(this.file).size;
  }

  /** In order of arrival. A request is logged before it is served, so none that had any effect can be missing. */
  async since(mark: number): Promise<AuditedRequest[]> {
    const deadline = Date.now() + ANSWER_WAIT_MS;
    const events = await this.read(mark);
    // The answer's entry can trail the answer itself.
    while ([...events.values()].some((event) => !event.responseStatus) && Date.now() < deadline) {
      await sleep(20);
      for (const [id, event] of await this.read(mark)) if (events.has(id)) events.set(id, event);
    }
    return [...events.values()].map(requestOf);
  }

  /** Every attempt to change something, successful or not. */
  async writesSince(mark: number): Promise<AuditedRequest[]> {
    const requests = await this.since(mark);
    return requests.filter(({ verb, dryRun, resource }) => WRITE_VERBS.has(verb) && !dryRun && !isReview(resource));
  }

  /** The latest event of each request that arrived after the mark. */
  private async read(mark: number): Promise<Map<string, AuditEvent>> {
    const events = new Map<string, AuditEvent>();
    const lines = (await text(createReadStream(this.file, { start: mark }))).split('\n').slice(0, -1);
    for (const line of lines.filter((each) => each.startsWith('{"kind":"Event"'))) {
      const event = JSON.parse(line) as AuditEvent;
      if (!isProduct(event.user.username)) continue;
      if (event.stage === 'RequestReceived' || events.has(event.auditID)) events.set(event.auditID, event);
    }
    return events;
  }
}

function isProduct(user: string): boolean {
  return user === PRODUCT_USER || (user.startsWith('system:serviceaccount:') && user.endsWith(`:${PRODUCT_USER}`));
}

function requestOf(event: AuditEvent): AuditedRequest {
  const { resource = '', subresource, apiGroup = '', namespace, name } = event.objectRef ?? {};
  return {
    verb: event.verb,
    resource,
    subresource,
    group: apiGroup,
    namespace,
    name,
    path: event.requestURI,
    dryRun: new URLSearchParams(event.requestURI.split('?')[1]).has('dryRun'),
    code: event.responseStatus?.code ?? 0,
    userAgent: event.userAgent ?? '',
    time: event.requestReceivedTimestamp,
  };
}
