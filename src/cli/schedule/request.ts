/** What `schedule create` and `schedule update` ask for, from their flags and file. `target` is what the providers' flags give. */
import type { Command } from 'commander';
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { dig, isJsonObject, type JsonObject } from '../../lib/json.js';
import type { ScheduleView } from '../../service/runs/index.js';
import { parseScheduleRequest, SCHEDULED_TYPES, type ScheduleRequest } from '../../service/schedule/request.js';
import { asUsage } from '../../terminal/checked.js';
import { givenFlags } from '../../terminal/flags.js';
import { readInputFile, withLines } from '../input-file.js';
import {
  fleetWithFlags,
  runWithFlags,
  type Scheduled,
  windowPathOf,
  withGuardsOf,
  without,
  withTarget,
} from './input.js';

/** `written` is the file's content, and empty if there is none. */
export type Asked = { request: ScheduleRequest; written: JsonObject };

export async function requestToCreate(command: Command, name: string, target: JsonObject): Promise<Asked> {
  const file = await fromFile(command, target);
  return asked(command, name, file ?? fromFlags(command, target), { written: file?.input });
}

export async function requestToUpdate(command: Command, old: ScheduleView, target: JsonObject): Promise<Asked> {
  const { unset = [], timeZone, cluster } = command.opts();
  const file = await fromFile(command, target, old.type);
  const was = { type: old.type, input: isJsonObject(old.input) ? { ...old.input, signed: undefined } : {} };
  const { type, input } = file ? withGuardsOf(was, file) : withTarget(was, cluster, target);
  const kept = without(input, unset);
  const window = dig(kept, ...windowPathOf({ type, input }));
  const zones = { schedule: old.timeZone, window: timeZone ?? dig(window, 'timeZone') ?? old.timeZone };
  return asked(command, old.name, { type, input: kept }, { written: file?.input, zones });
}

/** `zones` are those of a schedule that is there already, which keeps its times unless the flags give others. */
function asked(
  command: Command,
  name: string,
  { type, input }: Scheduled,
  { written = {}, zones }: { written?: JsonObject; zones?: { schedule: string; window: string } },
): Asked {
  const flags = { ...command.opts(), ...(zones && { timeZone: zones.window }) };
  const whole = {
    requestedBy: `schedule ${name}`,
    ...(type === 'upgradeFleet' ? fleetWithFlags : runWithFlags)(input, flags),
    ...givenFlags(command, 'planOnly', 'requireApproval'),
  };
  const when = { timeZone: zones?.schedule, ...givenFlags(command, 'cron', 'every', 'catchUp', 'paused', 'timeZone') };
  const parse = () =>
    parseScheduleRequest({ name, type, input: whole, ...when }, Date.now(), {
      hasTimes: zones !== undefined,
      aroundInput: (check) => withLines(written, check),
    });
  return { request: asUsage(parse), written };
}

/** Unattended, it goes no further than patches unless the flags say where to. */
function fromFlags(command: Command, target: JsonObject): Scheduled {
  const { cluster } = command.opts();
  if (!cluster)
    throw refusal('usage/no-target', 'The schedule does not say what to upgrade.', 'Give --cluster NAME, or --file.');
  const cautious = { contract: 'current', policy: { upTo: 'patch', ...(target.policy as object | undefined) } };
  return {
    type: 'upgradeProviders',
    input: { cluster, ...target, ...(!target.contract && !target.providers && cautious) },
  };
}

async function fromFile(command: Command, target: JsonObject, oldType?: string): Promise<Scheduled | undefined> {
  const { file, cluster, type: named } = command.opts();
  if (!file && named)
    throw refusal(
      'usage/type-without-file',
      '--type says what --file holds, and there is no --file.',
      'Give both, or neither.',
    );
  if (!file) return undefined;
  if (cluster || Object.keys(target).length > 0) {
    throw refusal(
      'usage/file-and-flags',
      '--file holds the whole input, so --cluster and target flags do not apply.',
      'Put them in it.',
    );
  }
  const input = await readInputFile(file);
  const type =
    named ??
    ('waves' in input || 'stages' in input ? 'upgradeFleet' : oldType === 'upgradeFleet' ? undefined : oldType);
  if (type) return { type, input };
  throw refusal(
    'usage/no-type',
    say`${{ file }} is not a fleet, so its workflow must be named.`,
    `Give --type ${SCHEDULED_TYPES.join('|')}.`,
  );
}
