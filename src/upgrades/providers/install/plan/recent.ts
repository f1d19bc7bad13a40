const FRESH_MS = 60_000;

/**
 * Remembers one run's costly answers for a minute. A run is planned twice, normally a moment apart; after a wait for
 * approval or a window, everything is asked again.
 */
export class Recent<Answer> {
  private readonly answers = new Map<string, Answer>();

  async ask(run: string | undefined, question: string, find: () => Promise<Answer>): Promise<Answer> {
    if (run === undefined) return find();
    const key = `${run}/${question}`;
    if (this.answers.has(key)) return this.answers.get(key) as Answer;
    const answer = await find();
    this.answers.set(key, answer);
    setTimeout(() => this.answers.delete(key), FRESH_MS).unref();
    return answer;
  }
}
