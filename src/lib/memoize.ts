/** For a pure function that is not async. Its answers are kept for as long as it is. */
export function memoize<Args extends unknown[], Answer>(
  work: (...args: Args) => Answer,
  keyOf: (...args: Args) => string = (...args) => args.join(),
): (...args: Args) => Answer {
  const known = new Map<string, Answer>();
  return (...args) => {
    const key = keyOf(...args);
    if (!known.has(key)) known.set(key, work(...args));
    return known.get(key) as Answer;
  };
}
