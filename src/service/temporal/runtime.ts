import {
  DefaultLogger,
  type LogEntry,
  makeTelemetryFilterString,
  Runtime,
  type TelemetryOptions,
} from '@temporalio/worker';
import type { Logger } from 'pino';

const PINO_LEVEL = { TRACE: 'trace', DEBUG: 'debug', INFO: 'debug', WARN: 'warn', ERROR: 'error' } as const;

let installed = false;

/**
 * Sends the SDK's logs, those of its native core too, through pino, and leaves signals to the caller.
 * A process has one runtime: call this before any native connection. Only the first call counts.
 */
export function installRuntime(log: Logger, metrics?: TelemetryOptions['metrics']): void {
  if (installed) return;
  installed = true;
  const write = ({ level, message, meta: { error, taskToken: _, ...fields } = {} }: LogEntry) =>
    log[PINO_LEVEL[level]]({ ...fields, err: error }, message);
  Runtime.install({
    logger: new DefaultLogger('TRACE', write),
    shutdownSignals: [],
    telemetryOptions: {
      logging: { filter: makeTelemetryFilterString({ core: 'WARN', other: 'ERROR' }), forward: {} },
      ...(metrics && { metrics }),
    },
  });
}
