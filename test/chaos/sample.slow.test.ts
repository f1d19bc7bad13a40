import { describe } from 'vitest';
import { QUICK_SCENARIOS, sampleTheMatrix } from './sampling.js';

describe('a sample of the other scenarios', () => sampleTheMatrix((name) => !QUICK_SCENARIOS.includes(name)));
