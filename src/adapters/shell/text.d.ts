/** The build puts such a file in as its text. */
declare module '*?raw' {
  const text: string
  export default text
}
