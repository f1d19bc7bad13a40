/** How a request names a provider and its release. */
import { z } from 'zod';

export const providerVersion = z
  .string()
  .max(100, { abort: true })
  .regex(/^v?\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$/, 'expected a version such as "v1.11.11"')
  .overwrite((text) => (text.startsWith('v') ? text : `v${text}`));

export const providerName = z
  .string()
  .max(400, { abort: true })
  .regex(
    /^([a-z0-9][a-z0-9-]*\/)?[a-z0-9][a-z0-9.-]*$/,
    'expected a name such as "cluster-api" or "infrastructure-aws"',
  );
