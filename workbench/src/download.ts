export function save(content: Blob, title: string, extension: string): void {
  const words = title.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? ["plurisk"];
  const link = document.createElement("a");
  link.download = `${words.join("-").slice(0, 80)}.${extension}`;
  link.href = URL.createObjectURL(content);
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
