import { z } from 'zod';
import { durationMs } from '../../api/duration.js';
import { type Cause, cause, Refusal } from '../../api/errors.js';
import { duration, timeout } from '../../api/options.js';
import { parseInput } from '../../api/parse.js';
import { say } from '../../api/reasons.js';
import { type MaintenanceWindow, windowSchema } from '../../api/window.js';
import { upgradeFleetSchema } from '../../fleet/input.js';
import { upgradesOfWaves } from '../../fleet/waves.js';
import { dig } from '../../kube/objects.js';
import { withTypesOf } from '../../lib/text/typed.js';
import { windowAt } from '../../run/window.js';
import { OPERATIONS, operationOf } from '../../upgrades/loaded.js';

export const DEFAULT_CATCH_UP = '10m';

export const SCHEDULED_TYPES = [
  ...OPERATIONS.filter((each) => !each.notOnSchedule).map(({ type }) => type),
  'upgradeFleet',
];

const ONE_RUN_ONLY = ['adopt', 'supersede'];

const changeSchema = z.strictObject({
  name: z.string().regex(/^[A-Za-z0-9][\w.-]{0,99}$/, 'expected up to 100 letters, digits, ".", "_" and "-"'),
  type: z.enum(SCHEDULED_TYPES),
  input: z.unknown(),
  cron: z.array(z.string().trim().min(1).max(500)).max(100).optional(),
  every: timeout.optional(),
  timeZone: windowSchema.shape.timeZone,
  catchUp: duration.refine((text) => durationMs(text) >= 10_000, 'expected at least "10s"').optional(),
  paused: z.boolean().optional(),
});
const requestSchema = changeSchema.refine(
  ({ cron, every }) => cron?.length || every,
  'it does not say when; give --cron or --every',
);

export type ScheduleRequest = z.output<typeof requestSchema>;

interface ParseOptions {
  /** The schedule is there already, so the request need not say when. */
  hasTimes?: boolean;
  /** Runs the checks of the input, whose faults may be a file's. */
  aroundInput?(check: () => ScheduleRequest): ScheduleRequest;
}

/** Refuses now what would otherwise fail every night, when nobody is looking. */
export function parseScheduleRequest(written: unknown, now: number, options: ParseOptions = {}): ScheduleRequest {
  const { hasTimes, aroundInput = (check) => check() } = options;
  const request = parseInput(hasTimes ? changeSchema : requestSchema, written, 'the schedule');
  return aroundInput(() => withCheckedInput(request, now));
}

function withCheckedInput(request: ScheduleRequest, now: number): ScheduleRequest {
  const isFleet = request.type === 'upgradeFleet';
  const schema = isFleet ? upgradeFleetSchema : operationOf(request.type).input;
  const input = parseInput(schema, withTypesOf(schema, request.input), 'the input');
  const runs = 'cluster' in input ? [{ ...input, type: request.type }] : upgradesOfWaves(input);
  const causes = runs.flatMap((run) => objectionsTo(run, now));
  if (request.cron?.some((each) => /^(CRON_)?TZ=/.test(each)))
    causes.push(cause('schedule/zone-in-cron', 'The cron expression names a time zone.', 'Use --time-zone instead.'));
  if (causes.length > 0) throw new Refusal([...new Map(causes.map((each) => [each.message, each])).values()]);
  return { ...request, input };
}

/** Its times as they were typed. Empty where it gives none. */
export function whenOf({ cron = [], every }: ScheduleRequest): string {
  return [...cron, ...(every ? [`every ${every}`] : [])].join('; ');
}

function objectionsTo(run: { type: string; window?: unknown }, now: number): Cause[] {
  const { notOnSchedule } = operationOf(run.type);
  const window = run.window ? windowAt(run.window as MaintenanceWindow, now) : undefined;
  const causes = ONE_RUN_ONLY.filter((key) => dig(run, key) !== undefined).map((key) =>
    cause(
      'schedule/takes-over',
      say`A schedule never takes over another run, so its input cannot have "${{ key }}".`,
      'Remove it.',
    ),
  );
  if (notOnSchedule) causes.push(cause('schedule/type-not-allowed', notOnSchedule, 'Run that fleet once.'));
  if (window && !window.open && !window.opensAt)
    causes.push(
      cause(
        'schedule/window-never-opens',
        say`The maintenance ${{ key: 'window' }} never opens.`,
        'Correct its times or its blackouts.',
      ),
    );
  return causes;
}
