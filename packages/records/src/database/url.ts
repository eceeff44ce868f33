export function isDatabaseUrl(text: string): boolean {
  return /^((postgres(ql)?|mysql|mariadb):\/\/|sqlite:)/i.test(text);
}
