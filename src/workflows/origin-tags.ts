/**
 * A tag names the one place in a history where a payload belongs. The embedded server's codec encrypts it with the
 * payload, so a copy that turns up elsewhere can be told from the original.
 */
import { defaultPayloadConverter as json, type Payload, type ProtoFailure } from '@temporalio/common';

const TAG = 'pawl-stamp';

export interface OriginTag {
  place: string;
  /** A client does not know which execution it will reach, so what it sends names a pass, which is good for one. */
  pass?: string | undefined;
}

export const Origin = {
  start: (type: string) => `start ${type}`,
  update: (firstRunId: string, name: string, id: string) => JSON.stringify(['update', firstRunId, name, id]),
  activity: (runId: string, id: string, type: string) => JSON.stringify(['activity', runId, id, type]),
  answer: (runId: string, id: string, attempt: number) => JSON.stringify(['answer', runId, id, attempt]),
  failure: (runId: string, id: string, attempt: number) => JSON.stringify(['failure', runId, id, attempt]),
  memo: (runId: string) => `memo ${runId}`,
  end: (runId: string, how: 'completed' | 'failed' | 'continued') => `${how} ${runId}`,
};

export function tagged(payload: Payload, tag: OriginTag): Payload {
  const metadata = { ...payload.metadata, [TAG]: json.toPayload(tag).data as Uint8Array };
  return { metadata, data: payload.data };
}

export function tagOf(payload: Payload | null | undefined): OriginTag | undefined {
  const data = payload?.metadata?.[TAG];
  return data ? json.fromPayload({ ...json.toPayload({}), data }) : undefined;
}

/** An empty list gets one `undefined`, to bear the tag. */
export function taggedList(payloads: Payload[] | null | undefined, { place, pass }: OriginTag): Payload[] {
  const list = payloads?.length ? payloads : [json.toPayload(undefined)];
  return list.map((each, index) => tagged(each, { place: originInList(place, index, list), pass }));
}

export function isListFor(place: string, list: Payload[]): boolean {
  return list.length > 0 && list.every((each, index) => tagOf(each)?.place === originInList(place, index, list));
}

function originInList(place: string, index: number, list: Payload[]): string {
  return `${place} ${index + 1}/${list.length}`;
}

/** A codec sees only payloads, so the texts move into one, from which the SDK restores them. */
export function sealedFailure(failure: ProtoFailure, place: string): ProtoFailure {
  const texts =
    failure.encodedAttributes ?? json.toPayload({ message: failure.message, stack_trace: failure.stackTrace });
  return {
    ...failure,
    message: 'Encoded failure',
    stackTrace: '',
    encodedAttributes: taggedList([texts], { place })[0],
    cause: failure.cause && sealedFailure(failure.cause, 'cause'),
  };
}
