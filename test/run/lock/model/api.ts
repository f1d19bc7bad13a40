/** The ConfigMaps of one namespace, with the API server's rules for conflicts. Pure: a request gives the next state. */
import { KubeError } from '../../../../src/kube/errors.js';

export interface Request {
  verb: 'get' | 'list' | 'create' | 'replace' | 'delete';
  name?: string;
  object?;
  version?: string;
  labels?: string;
}

/** By name. Versions count for each name, also past a deletion, so that writes to two objects commute. */
export type Objects = Record<string, { version: number; object? }>;

export function serve(objects: Objects, { verb, name, object, version, labels }: Request) {
  const { version: last = 0, object: live } = objects[name] ?? {};
  const answer = (value) => ({ objects, answer: { value } });
  const fail = (status) => ({ objects, answer: { status } });
  if (verb === 'get') return answer(live);
  if (verb === 'list') {
    const [key, below] = labels?.split('<') ?? [];
    const all = Object.keys(objects)
      .sort()
      .flatMap((each) => objects[each].object ?? []);
    return answer(all.filter(({ metadata }) => !key || Number(metadata.labels?.[key]) < Number(below)));
  }
  if (verb !== 'create' && !live) return verb === 'delete' ? answer(undefined) : fail(404);
  if (verb === 'create' ? live : version && version !== String(last)) return fail(409);
  const uid = live?.metadata.uid ?? `${name}@${last}`;
  const value = object && { ...object, metadata: { ...object.metadata, uid, resourceVersion: String(last + 1) } };
  return { objects: { ...objects, [name]: { version: last + 1, object: value } }, answer: { value } };
}

/** As much of a `KubeClient` as the lock uses. The namespace has no Secrets and no records. */
export function clientOf(send: (request: Request) => Promise<{ value?; status? }>) {
  const ask = async (request: Request) => {
    const { value, status } = await send(request);
    if (status) throw new KubeError(`HTTP ${status}`, status, request.name);
    return structuredClone(value);
  };
  const list = async ({ kind }, { labels }) => (kind === 'ConfigMap' ? ask({ verb: 'list', labels }) : []);
  return {
    access: {},
    get: async ({ kind, name }) => (kind === 'ConfigMap' ? ask({ verb: 'get', name }) : undefined),
    list,
    page: async (type, options) => ({ items: await list(type, options) }),
    create: (object) => ask({ verb: 'create', name: object.metadata.name, object }),
    replace: (object) =>
      ask({ verb: 'replace', name: object.metadata.name, object, version: object.metadata.resourceVersion }),
    delete: ({ name }, { resourceVersion }) => ask({ verb: 'delete', name, version: resourceVersion }),
  };
}

/** A client that has the objects to itself. */
export function liveClient(objects: Objects) {
  const state = { objects };
  const kube = clientOf(async (request) => {
    const served = serve(state.objects, request);
    state.objects = served.objects;
    return served.answer;
  });
  return { kube, state };
}
