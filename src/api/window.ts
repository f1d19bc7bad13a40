import { z } from 'zod';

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
