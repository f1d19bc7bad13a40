import { expect, test, vi } from 'vitest';
import { keptFor } from '../../src/lib/kept.js';

test('an answer is shared and kept, also where it is undefined, and a failure is not', async () => {
  const work = vi.fn().mockRejectedValueOnce(new Error('down')).mockResolvedValue(undefined);
  const kept = keptFor(3_600_000, work);
  await expect(kept()).rejects.toThrow('down');
  await Promise.all([kept(), kept()]);
  await kept();
  expect(work).toHaveBeenCalledTimes(2);
});
