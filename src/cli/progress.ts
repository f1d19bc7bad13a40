import { constants } from 'node:os';
import { formatDuration } from '../api/duration.js';
import type { Cause } from '../api/errors.js';
import { type Progress as Counts, type RunStatus, type RunView, subjectOf } from '../api/run.js';
import type { FleetStatus } from '../fleet/state.js';
import type { Observer } from '../service/runs/index.js';
import { Interruption, printable, stateText } from '../terminal/output.js';

const MARKS = { done: '✓', current: '▸', todo: ' ' };
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const REPEAT_WAIT_MS = 30_000;
const PHASES: Partial<Record<RunView['phase'], string>> = {
  planning: 'Planning',
  claiming: 'Taking the lock',
  waitingForWindow: 'Waiting for the maintenance window',
};

export function waitingText({ on, progress, failing }: NonNullable<RunView['waiting']>): string {
  const wait = `${failing ? 'trying again after' : 'waiting on'}: ${on}`;
  if (!progress) return wait;
  return progress.parts?.length ? `${countsOf(progress)}; ${wait}` : `${wait} (${countsOf(progress)})`;
}

function countsOf({ done, total, unit, parts = [] }: Counts): string {
  return parts.map((part) => `${part.name} ${part.done} of ${part.total}`).join(', ') || `${done} of ${total} ${unit}`;
}

export function countsText({ counts }: Pick<FleetStatus, 'counts'>): string {
  return Object.entries(counts)
    .map(([state, count]) => `${count} ${stateText(state)}`)
    .join(', ');
}

/** What a command is doing: a live list of steps on a terminal, and a line for each piece of news elsewhere. */
export class Progress implements Observer {
  private readonly live: boolean;
  private readonly said = new Set<string>();
  private status: RunStatus | undefined;
  private activity: string | undefined;
  private lastWait = { news: '', at: 0 };
  private drawn = 0;
  private clock: NodeJS.Timeout | undefined;

  constructor(private readonly screen: NodeJS.WriteStream = process.stderr) {
    this.live = Boolean(screen.isTTY) && process.env.TERM !== 'dumb';
  }

  readonly note = (text: string): void => {
    this.screen.write(`${this.erased()}${printable(text)}\n`);
    this.draw();
  };

  noteOnce(text: string, key = text): void {
    if (this.said.has(key)) return;
    this.said.add(key);
    this.note(text);
  }

  readonly doing = (text: string | undefined): void => {
    if (text === this.activity) return;
    this.activity = text;
    if (this.live) this.draw();
    else if (text) this.note(`  ${text}`);
  };

  planning(): void {
    if (!this.live && PHASES.planning) this.noteOnce(PHASES.planning);
  }

  show(status: RunStatus): void {
    const { run, plan, step, steps, phase, mode, waiting } = status;
    if (plan?.changes && mode === 'upgrade' && (step || phase === 'claiming' || phase === 'waitingForWindow')) {
      this.noteOnce(
        [`Run ${run} on ${subjectOf(status)}:`, ...plan.summary.map((line) => `  ${line}`)].join('\n'),
        run,
      );
    }
    if (mode !== 'upgrade') this.noteOnce(mode === 'abort' ? 'Aborting.' : 'Rolling back.');
    if (step) this.activity = undefined;
    this.status = status;
    if (this.live) {
      this.clock ??= setInterval(() => this.draw(), 1000).unref();
      this.draw();
      return;
    }

    if (PHASES[phase]) this.noteOnce(PHASES[phase]);
    steps.forEach(({ id, title, state }, index) => {
      if (state !== 'todo') this.noteOnce(`[${index + 1}/${steps.length}] ${title}`, `${run}/${mode}/${id}`);
    });
    if (!waiting) return;
    // Where there is a count, only that is news: a Machine's conditions change every few seconds.
    const news = `${step?.id} ${waiting.progress ? countsOf(waiting.progress) : waitingText(waiting)}`;
    if (news === this.lastWait.news && Date.now() - this.lastWait.at < REPEAT_WAIT_MS) return;
    this.lastWait = { news, at: Date.now() };
    this.note(`  ${waitingText(waiting)}, since ${waiting.since}`);
  }

  showFleet(status: FleetStatus): void {
    const { step, waiting, clusters } = status;
    const news = `${step?.title ?? 'Planning'}: ${countsText(status)}${step && waiting ? `; waiting on ${waiting.on}` : ''}`;
    if (clusters.length > 0 && news !== this.lastWait.news) this.note(news);
    this.lastWait = { news, at: Date.now() };
  }

  async untilInterrupted<T>(work: Promise<T>, why: () => Cause): Promise<T> {
    let interrupt = (_signal: NodeJS.Signals) => {};
    const interrupted = new Promise<never>((_, reject) => {
      interrupt = (signal) => reject(new Interruption(why(), 128 + constants.signals[signal]));
    });
    for (const signal of SIGNALS) process.on(signal, interrupt);
    return Promise.race([work, interrupted]).finally(() => {
      for (const signal of SIGNALS) process.off(signal, interrupt);
    });
  }

  /** Leaves the steps on the screen, and makes ready for another run. */
  end(): void {
    clearInterval(this.clock);
    const steps = this.live && this.status?.step ? this.stepLines(this.status) : [];
    Object.assign(this, { status: undefined, activity: undefined, clock: undefined });
    if (this.live) this.screen.write(this.erased() + steps.map((line) => `${printable(line)}\n`).join(''));
  }

  private erased(): string {
    const codes = this.drawn > 0 ? `\x1b[${this.drawn}F\x1b[J` : '';
    this.drawn = 0;
    return codes;
  }

  private draw(): void {
    if (!this.live) return;
    const { status, activity } = this;
    const phase = status && PHASES[status.phase];
    const steps = status?.step ? this.stepLines(status) : [];
    const wait = status?.waiting && `${waitingText(status.waiting)}, for ${elapsed(status.waiting.since)}`;
    const foot = [phase && `${MARKS.current} ${phase}`, ...[wait, activity].map((text) => text && `    ${text}`)];
    // Lines that wrap, or scroll off the top, could not be erased.
    const room = Math.max(1, (this.screen.rows || 24) - foot.length - 1);
    const current = status?.steps.findIndex(({ state }) => state === 'current') ?? 0;
    const first = Math.max(0, Math.min(current - Math.floor(room / 2), steps.length - room));
    const lines = [...steps.slice(first, first + room), ...foot.filter((line): line is string => Boolean(line))];
    const fitted = lines.map((line) =>
      printable(line)
        .replace(/[\n\t]/g, ' ')
        .slice(0, (this.screen.columns || 80) - 1),
    );
    this.screen.write(this.erased() + fitted.map((line) => `${line}\n`).join(''));
    this.drawn = fitted.length;
  }

  private stepLines({ steps, step }: RunStatus): string[] {
    return steps.map(
      ({ title, state }) => `${MARKS[state]} ${title}${state === 'current' && step ? ` (${elapsed(step.since)})` : ''}`,
    );
  }
}

function elapsed(since: string): string {
  const ms = Date.now() - Date.parse(since);
  return ms < 1000 ? '0s' : formatDuration(ms);
}
