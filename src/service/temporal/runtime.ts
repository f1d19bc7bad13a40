import {
  type LogLevel,
  type LogMetadata,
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
  const write = (level: LogLevel, message: string, { error, taskToken: _, ...fields }: LogMetadata = {}) =>
    log[PINO_LEVEL[level]]({ ...fields, err: error }, message);
  const at = (level: LogLevel) => (message: string, fields?: LogMetadata) => write(level, message, fields);
  Runtime.install({
    logger: {
      log: write,
      trace: at('TRACE'),
      debug: at('DEBUG'),
      info: at('INFO'),
      warn: at('WARN'),
      error: at('ERROR'),
    },
    shutdownSignals: [],
    telemetryOptions: {
      logging: { filter: makeTelemetryFilterString({ core: 'WARN', other: 'ERROR' }), forward: {} },
      ...(metrics && { metrics }),
    },
  });
}
