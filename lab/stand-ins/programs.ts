import type { Container } from './world.js';

/** How a program has ended. */
export interface Exit {
  exitCode: number;
  output: string;
}

/** Stands in for a program's parsing of its command line, as pflag does it: in order, up to a fault or `--help`. */
export class Programs {
  /** By image, a flag that its program does not have. */
  readonly unknownFlags = new Map<string, string>();
  /** By image, what `--help` does other than exit with 0. */
  readonly help = new Map<string, Exit>();

  /** Undefined for a program that goes on to its work. */
  exitOf({ image, args = [] }: Container): Exit | undefined {
    const unknown = this.unknownFlags.get(image);
    const decisive = args.map((arg) => arg.split('=')[0]).find((flag) => flag === unknown || flag === '--help');
    if (decisive === '--help') return this.help.get(image) ?? { exitCode: 0, output: '' };
    return decisive ? { exitCode: 2, output: `Usage of /manager:\nunknown flag: ${decisive}\n` } : undefined;
  }

  clear(): void {
    this.unknownFlags.clear();
    this.help.clear();
  }
}
