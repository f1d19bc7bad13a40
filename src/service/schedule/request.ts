import { z } from 'zod';
import { durationMs } from '../../api/duration.js';
import { type Cause, Refusal } from '../../api/errors.js';
import { duration } from '../../api/options.js';
import { parseInput } from '../../api/parse.js';
import { type MaintenanceWindow, windowSchema } from '../../api/window.js';
import { RUN_SCHEMAS, upgradeFleetSchema } from '../../fleet/input.js';
import { dig } from '../../kube/objects.js';
import { windowAt } from './window.js';

export const DEFAULT_CATCH_UP = '10m';

/** `rollbackUpgrade` is not among them: on a schedule it would undo whichever upgrade came last. */
export const SCHEDULED_TYPES = [
  'upgradeProviders',
  'ensureCertManager',
  'upgradeWorkloadCluster',
  'upgradeConstellation',
  'upgradeFleet',
] as const;

export type ScheduledType = (typeof SCHEDULED_TYPES)[number];

const ONE_RUN_ONLY = ['adopt', 'supersede'];

const requestSchema = z
  .strictObject({
    name: z.string().regex(/^[A-Za-z0-9][\w.-]{0,99}$/, 'expected up to 100 letters, digits, ".", "_" and "-"'),
    type: z.enum(SCHEDULED_TYPES),
    input: z.unknown(),
    cron: z.array(z.string().trim().min(1)).optional(),
    every: duration.refine((text) => durationMs(text) >= 1000, 'expected at least "1s"').optional(),
    timeZone: windowSchema.shape.timeZone,
    catchUp: duration.refine((text) => durationMs(text) >= 10_000, 'expected at least "10s"').optional(),
    paused: z.boolean().optional(),
  })
  .refine(({ cron, every }) => cron?.length || every, 'it does not say when; give --cron or --every');

export type ScheduleRequest = z.output<typeof requestSchema>;

/** Refuses now what would otherwise fail every night, when nobody is looking. */
export function parseScheduleRequest(written: unknown, now: number): ScheduleRequest {
  const request = parseInput(requestSchema, written, 'the schedule');
  const input = parseScheduledInput(request.type, request.input);
  const run = request.type === 'upgradeFleet' ? dig(input, 'upgrade') : input;
  const window = dig(run, 'window') as MaintenanceWindow | undefined;
  const state = window && windowAt(window, now);
  const cause = (message: string, remedy: string): Cause[] => [{ check: 'schedule', message, remedy }];
  const causes = [
    ...ONE_RUN_ONLY.filter((key) => dig(run, key) !== undefined).flatMap((key) =>
      cause(`A schedule never takes over another run, so its input cannot have "${key}".`, 'Remove it.'),
    ),
    ...(dig(run, 'type') === 'rollbackUpgrade'
      ? cause('A schedule cannot roll back, since it would undo whichever upgrade came last.', 'Run that fleet once.')
      : []),
    ...(state && !state.open && !state.opensAt
      ? cause('The maintenance window never opens.', 'Correct its times or its blackouts.')
      : []),
    ...(request.cron?.some((each) => /^(CRON_)?TZ=/.test(each))
      ? cause('The cron expression names a time zone of its own.', 'Give it with --time-zone instead.')
      : []),
  ];
  if (causes.length > 0) throw new Refusal(causes);
  return { ...request, input };
}

export function parseScheduledInput(type: ScheduledType, input: unknown): unknown {
  return parseInput(type === 'upgradeFleet' ? upgradeFleetSchema : RUN_SCHEMAS[type], input, 'the input');
}
