/** The small schemas that the sections of pawl's configuration files share. */
import { z } from 'zod';

export const text = z.string().min(1);

export const httpUrl = z.url({ protocol: /^https?$/, error: 'expected an http or https URL' });

/** A number or boolean is accepted for editors' sake; pawl itself reads these as the text that was written. */
export const scalars = z.record(
  text,
  z.union([z.string(), z.number(), z.boolean()], 'expected text; write "" for an empty value').transform(String),
);
