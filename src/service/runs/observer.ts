import type { Cause } from '../../api/errors.js';
import type { RunStatus } from '../../api/run.js';
import type { FleetStatus } from '../../fleet/state.js';

/** Is told what happens while a request is under way. The command line prints it; the console needs none of it. */
export interface Observer {
  note(text: string): void;
  noteOnce(text: string): void;
  /** What long work before the first step is doing. */
  doing(text: string | undefined): void;
  /** A plan is being made before there is a run to show. */
  planning(): void;
  show(status: RunStatus): void;
  showFleet(status: FleetStatus): void;
  end(): void;
  /** Rejects with an `Interruption` if the user stops waiting. The work itself goes on. */
  untilInterrupted<T>(work: Promise<T>, why: () => Cause): Promise<T>;
}

const ignore = () => {};

export const SILENT: Observer = {
  note: ignore,
  noteOnce: ignore,
  doing: ignore,
  planning: ignore,
  show: ignore,
  showFleet: ignore,
  end: ignore,
  untilInterrupted: (work) => work,
};
