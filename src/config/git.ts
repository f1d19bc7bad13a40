import { z } from 'zod';
import { anyTimeout } from '../api/options.js';
import { isLoopback } from '../lib/text/url.js';
import { httpUrl, text } from './schema-parts.js';

/** No transport that runs a program, such as `ext::`, and nothing that git could take for an option. */
const REMOTE = /^((https?|ssh|file):\/\/\S+|\/.+|\w[\w.-]*@\w[\w.-]*:\S+)$/;
const BRANCH = /^(?!.*(\.\.|\/[./]|@\{|\.lock(\/|$)|[./]$))[^-./\s~^:?*[\\\p{Cc}][^\s~^:?*[\\\p{Cc}]*$/u;

const inRepository = z
  .string()
  .refine((path) => !path.split(/[\\/]/).includes('..'), 'expected a path inside the repository, with no ".."')
  .overwrite((path) =>
    path
      .split(/[\\/]/)
      .filter((part) => part && part !== '.')
      .join('/'),
  );

const pointer = z.string().regex(/^(\/[^/]+)+$/, 'expected a JSON Pointer, such as /spec/version');

const valueSchema = z.strictObject({
  kind: text.describe('Of the object.'),
  namespace: text.describe('Of the object.'),
  name: text.describe('Of the object.'),
  field: pointer.describe('In the object, as a JSON Pointer. An item of a list is given by its `name` or its index.'),
  file: inRepository.describe('The file that supplies it, from the root of the repository.'),
  key: pointer.describe('The place in that file, written like `field`.'),
});

const isHttp = (url: string) => /^https?:/.test(url) && URL.canParse(url);
const isPrivate = (url: string) => !url.startsWith('http:') || (URL.canParse(url) && isLoopback(new URL(url)));

export const gitSchema = z
  .strictObject({
    url: z
      .string()
      .regex(REMOTE, 'expected an https or ssh URL, USER@HOST:PATH, or an absolute path')
      .refine((url) => !/^https?:\/\/[^/]*@/.test(url), 'take the login out of it, and use tokenFromEnv')
      .describe("The repository. Over SSH, the keys and known hosts of the worker's user apply."),
    branch: z
      .string()
      .regex(BRANCH, 'expected the name of a branch')
      .default('main')
      .describe('The branch that the management cluster follows.'),
    path: inRepository
      .optional()
      .describe("The folder with this management cluster's own files; `.` is the whole repository. A plan needs it."),
    tokenFromEnv: text
      .optional()
      .describe('Name of the environment variable that holds a token, for git over HTTPS and for pull requests.'),
    username: text.default('pawl').describe('Sent with the token. A GitHub App needs `x-access-token`.'),
    author: z
      .strictObject({ name: text.describe('Of the commits.'), email: text.describe('Of the commits.') })
      .default({ name: 'pawl', email: 'pawl@localhost' })
      .describe('Who the commits are from.'),
    pullRequests: z
      .strictObject({
        forge: z.enum(['github', 'gitlab', 'gitea']).describe('Whose API the server has.'),
        api: httpUrl.optional().describe("The API's base URL. Default: the usual one on the repository's host."),
        project: z
          .string()
          .regex(/^[\w.-]+(\/[\w.-]+)+$/, 'expected OWNER/NAME')
          .optional()
          .describe('`OWNER/NAME`. Default: the path of `url`.'),
        pollEvery: anyTimeout.default('1m').describe('How often an open pull request is looked at.'),
      })
      .optional()
      .describe('Open a pull request for each change. Without this, pawl pushes to the branch.'),
    values: z.array(valueSchema).default([]).describe('Where the fields are that Helm or Kustomize supplies.'),
  })
  .refine((git) => !git.pullRequests || git.tokenFromEnv, { error: 'pull requests need it', path: ['tokenFromEnv'] })
  .refine((git) => !git.pullRequests || isHttp(git.url) || (git.pullRequests.api && git.pullRequests.project), {
    error: 'give api and project, since url is not an https URL',
    path: ['pullRequests'],
  })
  .refine(
    (git) => !git.tokenFromEnv || [git.url, git.pullRequests?.api ?? ''].every(isPrivate),
    'a token is sent only over https, or to loopback',
  );

export type GitConfig = z.output<typeof gitSchema>;
export type SuppliedValue = z.output<typeof valueSchema>;
