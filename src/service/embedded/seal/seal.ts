import { randomUUID } from 'node:crypto';
import type { Client, ClientOptions, WorkflowClientInterceptor } from '@temporalio/client';
import { defaultPayloadConverter, RawValue } from '@temporalio/common';
import { Origin, type OriginTag, taggedList } from '../../../workflows/origin-tags.js';
import { connectClient } from '../../temporal/connection.js';
import { plainServer } from '../../temporal/server.js';
import type { StateFolder } from '../state.js';
import type { Seal } from './audit.js';
import { SealingCodec } from './codec.js';
import { listUnsealed } from './earlier.js';
import { Guard } from './guard.js';
import { Journal } from './journal.js';

export interface SealedClient {
  client: Client;
  seal: Seal;
  guard: Guard;
}

export async function connectSealed(address: string, state: StateFolder): Promise<SealedClient> {
  const codec = new SealingCodec(await state.key());
  const journal = new Journal(state.journal);
  const options: ClientOptions = {
    dataConverter: { payloadCodecs: [codec] },
    interceptors: { workflow: [tagging(journal, () => client)] },
  };
  const client: Client = await connectClient(plainServer(address), options);
  const earlier = await state.earlier((until) => listUnsealed(client, until));
  codec.earlier = new Set(earlier.payloads);
  const seal = { codec, journal, earlierEvents: earlier.events };
  return { client, seal, guard: new Guard(client, seal) };
}

export function taggedValues(values: unknown[], tag: OriginTag): RawValue[] {
  const payloads = values.map((value) => defaultPayloadConverter.toPayload(value));
  return taggedList(payloads, tag).map(RawValue.fromPayload);
}

function tagging(journal: Journal, client: () => Client): WorkflowClientInterceptor {
  return {
    startWithDetails(input, next) {
      const place = Origin.start(input.workflowType);
      return journal.withPass(
        (pass) =>
          next({ ...input, options: { ...input.options, args: taggedValues(input.options.args, { place, pass }) } }),
        ({ runId }) => runId,
      );
    },
    async startUpdate(input, next) {
      const { workflowId, runId } = input.workflowExecution;
      const { raw } = await client().workflow.getHandle(workflowId, runId).describe();
      const options = { ...input.options, updateId: input.options.updateId ?? randomUUID() };
      const place = Origin.update(raw.workflowExecutionInfo?.firstRunId ?? '', input.updateName, options.updateId);
      return journal.withPass(
        (pass) => next({ ...input, options, args: taggedValues(input.args, { place, pass }) }),
        ({ workflowRunId }) => workflowRunId,
      );
    },
  };
}
