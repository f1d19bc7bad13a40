/** Says who is behind a request, and has the routes by which they get a session. */
import { createHash, timingSafeEqual } from 'node:crypto';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { durationMs } from '../api/duration.js';
import { refusal } from '../api/errors.js';
import { parseInput } from '../api/parse.js';
import type { Signer } from '../run/statement.js';
import { whoAmI } from '../terminal/flags.js';
import type { Settings } from './config.js';
import { IdentityProvider } from './oidc.js';
import { type Contents, Seals, secondsFromNow } from './sessions.js';

const LOGIN_MS = 10 * 60_000;
const LOCAL_SESSION_MS = 30 * 86_400_000;

const sha256 = (text: string) => createHash('sha256').update(text).digest();
const challengeSchema = z.strictObject({ challenge: z.string().regex(/^[\w-]{43}$/) });
const tradeSchema = z.strictObject({ code: z.string(), verifier: z.string() });

export class Logins {
  private readonly seals: Seals;
  private readonly provider: IdentityProvider | undefined;
  private readonly local: Signer = { sub: 'local', name: whoAmI(), groups: [] };

  /** `token` lets its bearer in where there is no OIDC. */
  constructor(
    private readonly settings: Settings,
    private readonly token: string,
  ) {
    const { oidc, clientSecret, key, url } = settings;
    this.seals = new Seals(key);
    this.provider = oidc && new IdentityProvider(oidc, clientSecret, new URL('/auth/callback', url));
  }

  async userOf(request: FastifyRequest): Promise<Signer & { exp?: number }> {
    const bearer = /^Bearer (.+)$/i.exec(request.headers.authorization ?? '')?.[1];
    if (bearer && this.isToken(bearer)) return this.local;
    const user = await this.seals.open('session', bearer ?? request.cookies[this.cookie(request, 'session')]);
    if (user) return user;
    throw this.provider
      ? refusal('login/needed', 'You are not logged in.', 'Log in, in a browser or with `pawl login`.')
      : refusal('token/needed', 'You are not logged in.', 'Open the URL that `pawl console` printed, with its token.');
  }

  addRoutes(app: FastifyInstance): void {
    app.get<{ Querystring: { to?: unknown; token?: unknown } }>('/auth/login', async (request, reply) => {
      const { to, token } = request.query;
      // Only a path of the console's own, so that the link cannot lead elsewhere.
      const returnTo = typeof to === 'string' && /^\/(?![/\\])[!-~]{0,1500}$/.test(to) ? to : '/';
      if (!this.provider) {
        if (typeof token === 'string' && this.isToken(token))
          await this.setCookie(reply, 'session', this.local, LOCAL_SESSION_MS);
        return reply.redirect(returnTo);
      }
      const { url, pending } = await this.provider.begin();
      await this.setCookie(reply, 'login', { ...pending, returnTo }, LOGIN_MS);
      return reply.redirect(url.href);
    });

    app.get('/auth/callback', async (request, reply) => {
      const pending = await this.seals.open('login', request.cookies[this.cookie(request, 'login')]);
      const { oidc, roles } = this.settings;
      if (!pending || !this.provider || !oidc)
        throw refusal(
          'login/not-begun',
          'No login was begun in this browser, or it took too long.',
          'Open the console again.',
        );
      const person = await this.provider.finish(request.url.replace(/^[^?]*/, ''), pending);
      // A cookie holds 4 kB, and people may be in hundreds of groups.
      const groups = person.groups.filter((group) => roles.some((grant) => grant.groups.includes(group)));
      reply.clearCookie(this.cookie(request, 'login'), this.cookieOptions);
      await this.setCookie(reply, 'session', { ...person, groups }, durationMs(oidc.sessionLasts));
      return reply.redirect(pending.returnTo);
    });

    app.post('/auth/logout', async (request, reply) => {
      reply.clearCookie(this.cookie(request, 'session'), this.cookieOptions);
      return {};
    });

    app.post('/auth/code', async (request) => {
      const { exp: sessionEnds = 0, sub, name, groups } = await this.userOf(request);
      const { challenge } = parseInput(challengeSchema, request.body, 'the request');
      const contents = { user: { sub, name, groups }, challenge, sessionEnds };
      return { code: await this.seals.seal('code', contents, secondsFromNow(LOGIN_MS)) };
    });

    app.post('/auth/token', async (request) => {
      const { code, verifier } = parseInput(tradeSchema, request.body, 'the request');
      const opened = await this.seals.open('code', code);
      if (opened?.challenge !== sha256(verifier).toString('base64url'))
        throw refusal('login/bad-code', 'The code is not for this command, or is too old.', 'Run `pawl login` again.');
      const { user, sessionEnds } = opened;
      const token = await this.seals.seal('session', user, sessionEnds);
      return { token, name: user.name, expiresAt: new Date(sessionEnds * 1000).toISOString() };
    });
  }

  private isToken(given: string): boolean {
    return !this.provider && timingSafeEqual(sha256(given), sha256(this.token));
  }

  /** Browsers share cookies among the ports of a host. With `__Host-`, no neighbouring domain can set one. */
  private cookie({ port }: FastifyRequest, kind: string): string {
    return this.cookieOptions.secure ? `__Host-pawl-${kind}` : `pawl-${kind}-${port}`;
  }

  private get cookieOptions() {
    const secure = this.settings.url?.startsWith('https:') ?? false;
    return { path: '/', httpOnly: true, sameSite: 'lax', secure } as const;
  }

  private async setCookie<K extends keyof Contents>(reply: FastifyReply, kind: K, value: Contents[K], forMs: number) {
    const sealed = await this.seals.seal(kind, value, secondsFromNow(forMs));
    reply.setCookie(this.cookie(reply.request, kind), sealed, this.cookieOptions);
  }
}
