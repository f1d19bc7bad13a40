import leven from 'leven';

/** A question that offers the nearest known word, where one is near enough to be a slip. */
export function didYouMean(word: string, known: readonly string[]): string | undefined {
  const plain = (text: string) => text.toLowerCase().replace(/[-_]/g, '');
  const typed = plain(word).slice(0, 100);
  const [best] = known
    .filter((candidate) => candidate !== word)
    .map((candidate) => ({ candidate, distance: leven(typed, plain(candidate)) }))
    .sort((a, b) => a.distance - b.distance);
  const allowed = Math.min(Math.max(2, Math.floor(typed.length / 3)), typed.length - 1);
  return best && best.distance <= allowed ? `Did you mean "${best.candidate}"?` : undefined;
}
