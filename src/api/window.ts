import { z } from 'zod';
import type { Reason } from './reasons.js';

export const WEEKDAYS = ['mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun'] as const;

function isTimeZone(name: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone: name }));
  } catch {
    return false;
  }
}

const clockTime = z.string().regex(/^(([01]\d|2[0-3]):[0-5]\d|24:00)$/, 'expected a time such as "22:00"');

export const windowSchema = z
  .strictObject({
    timeZone: z
      .string()
      .max(64, { abort: true })
      .refine(isTimeZone, 'expected a time zone such as "Europe/Berlin"')
      .default('UTC')
      .describe('Such as `Europe/Berlin`.'),
    open: z
      .array(
        z.strictObject({
          days: z
            .array(z.enum(WEEKDAYS))
            .min(1)
            .max(50)
            .optional()
            .describe('The days on which it opens. Default: all.'),
          start: clockTime
            .refine((time) => time !== '24:00', 'a day starts at "00:00"')
            .describe('Such as `22:00`. It is inside the window.'),
          end: clockTime.describe('It is outside the window. At or before `start`, it is on the next day.'),
        }),
      )
      .min(1)
      .max(100)
      .optional()
      .describe('When a disruption may start. Default: at any time.'),
    blackouts: z
      .array(
        z.union([
          z.iso.date(),
          z
            .strictObject({ from: z.iso.date().describe('The first day.'), to: z.iso.date().describe('The last day.') })
            .refine(({ from, to }) => from <= to, '"to" is before "from"'),
        ]),
      )
      .max(1000)
      .optional()
      .describe(
        "Whole local days, both ends included, on which none may start. One cuts off a night's window at midnight.",
      ),
  })
  .describe('No scale-down or Kubernetes hop starts outside this window; one that has begun is finished.');

export type MaintenanceWindow = z.output<typeof windowSchema>;

/** `opensAt` is absent where the window never opens again. */
export type WindowState = { open: true } | { open: false; opensAt?: string };

export const OWNER_ANNOTATIONS = { window: 'pawl.dev/window', freeze: 'pawl.dev/freeze' } as const;

/** What a workload cluster's owner has set by annotations on its Cluster. */
export interface OwnerRules {
  namespace: string;
  name: string;
  window?: MaintenanceWindow;
  /** `from` is inside it, and `until` is not. */
  freeze?: { from?: string; until: string; reason: string };
  /** The annotations that cannot be read. Nothing starts while there is one. */
  faults?: { rule: keyof typeof OWNER_ANNOTATIONS; why: string }[];
}

/** Why an owner's rules let nothing start now. The message completes "waiting on". */
export interface Closure extends Reason {
  /** When they and the run's own window are next open together. Absent where that is never, or is not known. */
  opensAt?: string;
}
