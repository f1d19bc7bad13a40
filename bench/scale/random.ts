import { createHash } from 'node:crypto';

const WORDS = `amber basalt cedar delta ember fjord garnet harbor indigo juniper kelp lagoon maple nickel onyx pollen
  quartz river sierra tundra umber violet willow xenon yarrow zephyr`.split(/\s+/);

/** The same seed and topic give the same values, whatever else is drawn meanwhile. */
export class Random {
  private drawn = 0;

  constructor(private readonly seed: string) {}

  of(topic: string | number): Random {
    return new Random(`${this.seed}/${topic}`);
  }

  /** Both ends are included. */
  between(least: number, most: number): number {
    return least + (this.bytes(4).readUInt32BE() % (most - least + 1));
  }

  percent(chance: number): boolean {
    return this.between(1, 100) <= chance;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)] as T;
  }

  /** Fit for a name or a label. */
  word(): string {
    return this.pick(WORDS);
  }

  bytes(outputLength: number): Buffer {
    return createHash('shake256', { outputLength })
      .update(`${this.seed}#${this.drawn++}`)
      .digest();
  }
}
