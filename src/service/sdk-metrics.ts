import type { TelemetryOptions } from '@temporalio/worker';
import { freePort } from '../lib/tools/process.js';

const ANSWER_MS = 3000;

/** The SDK's native core serves its metrics itself. It gets a port on loopback, and `/metrics` passes them on. */
export async function sdkMetrics(): Promise<{ options: TelemetryOptions['metrics']; text(): Promise<string> }> {
  const bindAddress = `127.0.0.1:${await freePort()}`;
  return {
    options: {
      prometheus: { bindAddress, countersTotalSuffix: true, unitSuffix: true, useSecondsForDurations: true },
    },
    text: () =>
      fetch(`http://${bindAddress}/metrics`, { signal: AbortSignal.timeout(ANSWER_MS) })
        .then((response) => response.text())
        .catch(() => ''),
  };
}
