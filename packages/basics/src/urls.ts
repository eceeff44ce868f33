const connectionStrings = [
  // A URL, also in quotes or after a variable's name. A single letter before the colon is a Windows drive.
  /^\s*([a-z][\w+.:-]+:\/\/|sqlite:|[jo]dbc:)/i,
  /^[^/\\]*\w\w:\/\/.*@/,
  // One that has lost a slash, its colon or its scheme.
  /^\s*(postgres(ql)?|mysql|mariadb)(:[/\\]|\/\/)/i,
  /^\s*[a-z][\w+]+:[/\\].*@/i,
  /^\s*(\/\/)?[a-z_][\w.+-]+:[^/\\]*@/i,
  // The keywords of libpq, ODBC and their like. A folder such as host=web1 has only one, and no password.
  /(^|[\s;?&:"'])((ssl)?password|pwd)\s*=/i,
  /^\s*(host|hostaddr|port|dbname|user|service|server)\s*=\s*[^\s;]+[\s;]+\w+\s*=/i,
];

/**
 * Whether a place is a URL, or any other way to name a server, and so no path. It may hold a password, so no message
 * repeats it. A file with such a name is reached with ./ before it.
 */
export function isConnectionString(place: string | URL): boolean {
  return place instanceof URL || connectionStrings.some((form) => form.test(place));
}
