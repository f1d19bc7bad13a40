/** Apart from the schemas, so that workflows and `--help` do not load zod for them. */

/** Stands for each hop's version in an image or a value. */
export const VERSION_PLACEHOLDER = '{version}';
export const CONTROL_PLANE = 'control-plane';

/** The `type` of the ApplicationFailure with which `checkTemplates` ends on drift. Its first detail is the report. */
export const DRIFT_FAILURE = 'Drift';
