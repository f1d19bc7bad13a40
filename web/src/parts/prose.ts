/** How pawl's own sentences are shown. Pure. */
import { minuteOf } from '../../../src/run/record/shown.js';

/** One in quotes, or after an equals sign, is a value as someone wrote it or has to write it. */
const ISO_TIME = /(?<=^|[\s(])\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z/g;

export const withTimes = (sentence = '') => sentence.replace(ISO_TIME, (time) => minuteOf(time));

export const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? '' : 's'}`;
